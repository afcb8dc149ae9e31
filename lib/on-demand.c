/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/on-demand.h"

#include <dlfcn.h>

#include "lib/log.h"

int on_demand_load(const char *library, const char *const *names, void *functions)
{
	void *handle = dlopen(library, RTLD_NOW | RTLD_NODELETE);

	if (!handle)
		return log_error_errno(ELIBACC, "This needs %s, which cannot be loaded: %s", library,
		                       dlerror());
	for (size_t i = 0; names[i]; i++) {
		void *function = dlsym(handle, names[i]);

		if (!function)
			return log_error_errno(ELIBBAD, "%s is too old: it has no %s()", library, names[i]);
		memcpy((char *)functions + i * sizeof(function), &function, sizeof(function));
	}
	return 0;
}
