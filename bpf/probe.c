/* SPDX-License-Identifier: GPL-2.0-only */
#include "bpf/probe.h"

#include <bpf/btf.h>
#include <stdarg.h>
#include <sys/capability.h>

#include "lib/log.h"

DEFINE_CLEANUP(struct btf *, btf__free)
DEFINE_CLEANUP(cap_t, cap_free)

int problem_set(struct problem *problem, int error, const char *format, ...)
{
	va_list arguments;

	errno = abs(error);
	va_start(arguments, format);
	vsnprintf(problem->text, sizeof(problem->text), format, arguments);
	va_end(arguments);
	return negative_errno(error);
}

static int function_id(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_FUNC);

	return MAX(id, 0);
}

static bool perf_event_has(const struct btf *btf, const char *member)
{
	int id = btf__find_by_name_kind(btf, "perf_event", BTF_KIND_STRUCT);
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (streq(btf__name_by_offset(btf, btf_members(type)[i].name_off), member))
			return true;
	return false;
}

int probe_kernel(struct kernel_features *ret, struct problem *problem)
{
	static const char *const hooked[] = {"perf_event_mmap_output", "perf_install_in_context",
	                                     "_free_event", "free_event_rcu"};
	_cleanup_(btf__freep) struct btf *btf = btf__parse_raw(KERNEL_BTF);
	const char *parser;

	if (!btf)
		return problem_set(problem, errno,
		                   "Cannot read the kernel's BTF in " KERNEL_BTF ": %m. "
		                   "Boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, and mount /sys.");
	if (!perf_event_has(btf, "lost_samples"))
		return problem_set(problem, ENOSYS,
		                   "This kernel is too old: its perf events keep no lost count. "
		                   "Boot Linux 6.0 or later, built with CONFIG_PERF_EVENTS=y.");
	for (size_t i = 0; i < ARRAY_SIZE(hooked); i++)
		if (!function_id(btf, hooked[i]))
			return problem_set(
				problem, ENOSYS,
				"This kernel has no function %s() to hook: it was inlined or renamed. "
				"Boot another build, and report this one.",
				hooked[i]);

	parser = function_id(btf, "build_id_parse_nofault") ? "build_id_parse_nofault" : "build_id_parse";
	*ret = (struct kernel_features){
		.parser = parser,
		.parser_id = function_id(btf, parser),
		.rdonly_cast_id = function_id(btf, "bpf_rdonly_cast"),
		.direct_calls = function_id(btf, "register_ftrace_direct") != 0,
		.kernel_counter = perf_event_has(btf, "build_id_faults"),
	};
	return 0;
}

static bool has_capability(cap_t held, cap_value_t capability)
{
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(held, capability, CAP_EFFECTIVE, &value);
	return value == CAP_SET;
}

int probe_rights(struct problem *problem)
{
	_cleanup_(cap_freep) cap_t held = cap_get_proc();

	if (!held)
		return problem_set(problem, errno, "Cannot read this process's capabilities: %m.");
	if (has_capability(held, CAP_SYS_ADMIN) ||
	    (has_capability(held, CAP_BPF) && has_capability(held, CAP_PERFMON)))
		return 0;
	return problem_set(problem, EPERM,
	                   "No permission to load BPF programs: that takes CAP_BPF and CAP_PERFMON. "
	                   "Run as root, or use 'systemctl start buildid-statd'.");
}
