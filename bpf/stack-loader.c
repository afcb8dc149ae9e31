/* SPDX-License-Identifier: GPL-2.0-only */
#include "bpf/stack-loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fcntl.h>

#include "bpf/loader.h"
#include "include/stacks.h"
#include "lib/macro.h"

#include "stacks.skel.h"

#define HOOKED "stack_map_get_build_id_offset"

DEFINE_CLEANUP(struct btf *, btf__free)
DEFINE_CLEANUP(struct stacks_bpf *, stacks_bpf__destroy)

static bool has_parameter(const struct btf *btf, const struct btf_type *prototype, int index,
                          const char *name)
{
	return index < btf_vlen(prototype) &&
	       streq(btf__name_by_offset(btf, btf_params(prototype)[index].name_off), name);
}

/* Returns 1 if the function takes the frames' addresses before their number, 0 if not, or an error. */
static int probe_function(const struct kernel_features *features, struct problem *problem)
{
	_cleanup_(btf__freep) struct btf *btf = btf__parse_raw(KERNEL_BTF);
	const struct btf_type *prototype;
	int id;

	if (!btf)
		return problem_set(problem, errno, "Cannot read the kernel's BTF in " KERNEL_BTF ": %m.");
	id = btf__find_by_name_kind(btf, HOOKED, BTF_KIND_FUNC);
	if (id < 0)
		return problem_set(problem, ENOSYS,
		                   "This kernel has no function " HOOKED
		                   "() to hook: it was inlined or renamed.");

	prototype = btf__type_by_id(btf, btf__type_by_id(btf, id)->type);
	/* No kernel has the newer arguments and lacks direct loads, so there is no program for that. */
	for (int shift = features->rdonly_cast_id ? 0 : 1; shift <= 1; shift++)
		if (has_parameter(btf, prototype, 0, "id_offs") &&
		    has_parameter(btf, prototype, 1 + shift, "trace_nr") &&
		    has_parameter(btf, prototype, 2 + shift, "user"))
			return shift;
	return problem_set(problem, ENOSYS,
	                   "This kernel's " HOOKED "() takes arguments that this version does not know.");
}

static struct bpf_program *choose_program(const struct stacks_bpf *skeleton,
                                          const struct kernel_features *features, bool takes_addresses)
{
	if (!features->rdonly_cast_id)
		return skeleton->progs.on_stack_probed;
	return takes_addresses ? skeleton->progs.on_stack_shifted : skeleton->progs.on_stack;
}

static int load(struct stacks_bpf *skeleton, const struct kernel_features *features,
                struct bpf_program *chosen)
{
	struct bpf_program *program;
	int r;

	bpf_object__for_each_program(program, skeleton->obj)
		bpf_program__set_autoload(program, program == chosen);
	bpf_map__set_max_entries(skeleton->maps.stack_bell, (uint32_t)sysconf(_SC_PAGESIZE));
	if (features->rdonly_cast_id) {
		bpf_map__set_autocreate(skeleton->maps.stack_copy, false);
		r = enable_direct_loads(chosen, features->rdonly_cast_id);
		if (r < 0)
			return r;
	}
	return stacks_bpf__load(skeleton);
}

static int attach(const struct stacks_bpf *skeleton, int program, int fds[STACK_HOOK_FD_COUNT])
{
	const int shared[FD_STACK_LINK] = {
		[FD_STACK_MAILBOX] = bpf_map__fd(skeleton->maps.bss),
		[FD_STACK_BELL] = bpf_map__fd(skeleton->maps.stack_bell),
		[FD_STACK_PROGRAM] = program,
	};

	for (size_t i = 0; i < ARRAY_SIZE(shared); i++) {
		fds[i] = fcntl(shared[i], F_DUPFD_CLOEXEC, 3);
		if (fds[i] < 0)
			return -errno;
	}
	fds[FD_STACK_LINK] = bpf_raw_tracepoint_open(NULL, program);
	return MIN(fds[FD_STACK_LINK], 0);
}

int stack_hook_attach(int fds[STACK_HOOK_FD_COUNT], struct stack_hook_info *ret, struct problem *problem)
{
	/* Naming the BTF keeps libbpf from searching that of modules, which takes CAP_SYS_ADMIN. */
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = KERNEL_BTF);
	_cleanup_(stacks_bpf__destroyp) struct stacks_bpf *skeleton = NULL;
	struct kernel_features features;
	struct bpf_program *program;
	int takes_addresses, r;

	for (size_t i = 0; i < STACK_HOOK_FD_COUNT; i++)
		fds[i] = -1;
	counter_route_libbpf_log();
	r = probe_kernel(&features, problem);
	if (r < 0)
		return r;
	takes_addresses = probe_function(&features, problem);
	if (takes_addresses < 0)
		return takes_addresses;

	skeleton = stacks_bpf__open_opts(&options);
	if (!skeleton)
		return problem_set(problem, errno, "Cannot open the program for BPF stacks: %m.");
	program = choose_program(skeleton, &features, takes_addresses);
	r = load(skeleton, &features, program);
	if (r == -EINVAL && libbpf_probe_bpf_map_type(BPF_MAP_TYPE_USER_RINGBUF, NULL) == 0)
		return problem_set(problem, ENOSYS, "The program for BPF stacks needs Linux 6.1 or later.");
	if (r < 0)
		return problem_set(problem, r,
		                   "Cannot load the program for BPF stacks: %m. "
		                   "'buildidctl check --verbose' shows the kernel's log.");
	r = attach(skeleton, bpf_program__fd(program), fds);
	if (r < 0) {
		stack_hook_close(fds);
		return problem_set(problem, r, HOOKED "() cannot be traced on this kernel: %m.");
	}
	/* The parser learned to read further pages in the series that split it in two. */
	ret->parser_reads_any_page = streq(features.parser, "build_id_parse_nofault");
	return 0;
}

void stack_hook_close(int fds[STACK_HOOK_FD_COUNT])
{
	for (size_t i = STACK_HOOK_FD_COUNT; i-- > 0;) {
		closep(&fds[i]);
		fds[i] = -1;
	}
}

uint64_t stack_hook_fingerprint(void)
{
	size_t size;
	const void *object = stacks_bpf__elf_bytes(&size);

	return fnv1a(0, object, size);
}
