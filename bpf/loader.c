/* SPDX-License-Identifier: GPL-2.0-only */
#include "bpf/loader.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "include/vault-notes.h"
#include "lib/macro.h"

#include "counter.skel.h"

DEFINE_CLEANUP(struct counter *, counter__destroy)
DEFINE_CLEANUP(struct bpf_link *, bpf_link__destroy)

static bool show_libbpf_log;

const char *source_name(enum source source)
{
	static const char *const names[] = {
		[SOURCE_AUTO] = "auto",
		[SOURCE_PARSE] = "parse",
		[SOURCE_PAGECACHE] = "pagecache",
	};

	return names[source];
}

void counter_show_libbpf_log(void)
{
	show_libbpf_log = true;
}

static _printf_(2, 0) int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return show_libbpf_log && level != LIBBPF_DEBUG ? vfprintf(stderr, format, arguments) : 0;
}

void counter_route_libbpf_log(void)
{
	libbpf_set_print(print_libbpf);
}

static struct bpf_program *hook_program(const struct counter *skeleton, enum hook hook)
{
	struct bpf_program *const programs[HOOK_COUNT] = {
		[HOOK_CLOSE] = skeleton->progs.on_close,
		[HOOK_CLOSE_SPARE] = skeleton->progs.on_close_spare,
		[HOOK_OPEN] = skeleton->progs.on_open,
		[HOOK_OPEN_SPARE] = skeleton->progs.on_open_spare,
		[HOOK_RECORD] = bpf_program__autoload(skeleton->progs.on_record)
	                                ? skeleton->progs.on_record
	                                : skeleton->progs.on_record_probed,
		[HOOK_MAPPING] = skeleton->progs.on_mapping,
		[HOOK_PARSED] = skeleton->progs.on_parsed,
		[HOOK_PARSED_SPARE] = skeleton->progs.on_parsed_spare,
	};

	return programs[hook];
}

static struct counter *open_skeleton(void)
{
	/* Naming the BTF keeps libbpf from searching that of modules, which takes CAP_SYS_ADMIN. */
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = KERNEL_BTF);

	return counter__open_opts(&options);
}

/*
 * Declared as a weak kfunc, bpf_rdonly_cast() would start that search on a kernel that lacks it,
 * and libbpf 1.1 then fails the load. So the program calls a placeholder, which is linked here.
 */
int enable_direct_loads(struct bpf_program *program, int rdonly_cast_id)
{
	size_t count = bpf_program__insn_cnt(program);
	_cleanup_free_ struct bpf_insn *code = calloc(count, sizeof(*code));

	if (!code)
		return -ENOMEM;
	memcpy(code, bpf_program__insns(program), count * sizeof(*code));
	for (size_t i = 0; i < count; i++)
		if (code[i].code == (BPF_JMP | BPF_CALL) && code[i].imm == RDONLY_CAST_PLACEHOLDER) {
			code[i].src_reg = BPF_PSEUDO_KFUNC_CALL;
			code[i].imm = rdonly_cast_id;
		}
	return bpf_program__set_insns(program, code, count);
}

/* Only a real attach shows whether the parser can be traced. Two instructions are enough for that. */
static int try_parser(const struct kernel_features *features, struct problem *problem)
{
	const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FEXIT,
	            .attach_btf_id = features->parser_id);
	_cleanup_close_ int program = -1, link = -1;

	if (!features->parser_id)
		return problem_set(problem, ENOENT, "the kernel's BTF lacks %s()", features->parser);
	program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "try_parser", "GPL", code, ARRAY_SIZE(code), &options);
	link = program < 0 ? program : bpf_raw_tracepoint_open(NULL, program);
	if (link < 0)
		return problem_set(problem, link, "%s() cannot be traced on this kernel (%m)",
		                   features->parser);
	return 0;
}

static int choose_source(enum source wanted, const struct kernel_features *features,
                         struct counter_info *info, struct problem *problem)
{
	int r;

	*info = (struct counter_info){.source = SOURCE_PAGECACHE, .kernel_counter = features->kernel_counter};
	if (wanted == SOURCE_PAGECACHE) {
		problem_set(&info->source_reason, 0, "chosen with --source=pagecache");
		return 0;
	}

	r = try_parser(features, &info->source_reason);
	if (r == 0) {
		info->source = SOURCE_PARSE;
		problem_set(&info->source_reason, 0, "%s() can be traced on this kernel", features->parser);
	} else if (wanted == SOURCE_PARSE) {
		return problem_set(problem, r,
		                   "The parse source is not available: %s. "
		                   "Boot a kernel with the patch series, or use --source=pagecache.",
		                   info->source_reason.text);
	} else if (!features->kernel_counter) {
		/* Nothing is wrong then. `buildidctl check` shows the error. */
		problem_set(&info->source_reason, 0, "the normal choice on a stock kernel");
	}
	return 0;
}

static int load(const struct counter_config *config, const struct kernel_features *features, bool parse,
                struct counter **ret)
{
	_cleanup_(counter__destroyp) struct counter *skeleton = open_skeleton();
	int r = 0;

	if (!skeleton)
		return -errno;
	skeleton->rodata->parse_source = parse;
	skeleton->rodata->page_shift = (uint32_t)__builtin_ctzl((unsigned long)sysconf(_SC_PAGESIZE));
	skeleton->rodata->page_offset_mask = (1U << skeleton->rodata->page_shift) - 1;
	bpf_map__set_max_entries(skeleton->maps.events, config->max_events);
	bpf_map__set_max_entries(skeleton->maps.sightings, config->max_files);
	bpf_map__set_max_entries(skeleton->maps.verdicts, parse ? VERDICT_SLOTS : 1);

	for (enum hook hook = HOOK_MAPPING; hook < HOOK_COUNT && r == 0; hook++) {
		bpf_program__set_autoload(hook_program(skeleton, hook), parse);
		if (parse && hook != HOOK_MAPPING)
			r = bpf_program__set_attach_target(hook_program(skeleton, hook), 0, features->parser);
	}
	bpf_program__set_autoload(features->rdonly_cast_id ? skeleton->progs.on_record_probed
	                                                   : skeleton->progs.on_record,
	                          false);
	if (r == 0 && features->rdonly_cast_id)
		r = enable_direct_loads(skeleton->progs.on_record, features->rdonly_cast_id);
	if (r == 0)
		r = counter__load(skeleton);
	if (r == 0)
		*ret = TAKE_PTR(skeleton);
	return r;
}

static int discover_events(const struct counter *skeleton)
{
	_cleanup_(bpf_link__destroyp) struct bpf_link *link =
		bpf_program__attach_iter(skeleton->progs.discover, NULL);
	_cleanup_close_ int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	char unused;

	if (fd < 0)
		return -errno;
	/* The iterator pauses with EAGAIN after a million files. */
	while (read(fd, &unused, sizeof(unused)) < 0)
		if (errno != EAGAIN && errno != EINTR)
			return -errno;
	return 0;
}

static int keep_fd(int fd, int *ret)
{
	*ret = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	return *ret < 0 ? -errno : 0;
}

static int attach_hook(const struct counter *skeleton, enum hook hook, int fds[COUNTER_FD_COUNT])
{
	int program = bpf_program__fd(hook_program(skeleton, hook));
	int link = bpf_raw_tracepoint_open(NULL, program);

	if (link < 0)
		return link;
	fds[FD_LINKS + hook] = link;
	return keep_fd(program, &fds[FD_PROGRAMS + hook]);
}

static int attach(const struct counter *skeleton, bool parse, int fds[COUNTER_FD_COUNT])
{
	const int shared[FD_PROGRAMS] = {
		[FD_CPUS] = bpf_map__fd(skeleton->maps.cpus),
		[FD_EVENTS] = bpf_map__fd(skeleton->maps.events),
		[FD_SIGHTINGS] = bpf_map__fd(skeleton->maps.sightings),
		[FD_CGROUPS] = bpf_map__fd(skeleton->maps.cgroups),
		[FD_NOTES] = bpf_map__fd(skeleton->maps.notes),
		[FD_WATCHING] = bpf_map__fd(skeleton->maps.data_watching),
		[FD_WATCH_NOTES] = bpf_map__fd(skeleton->maps.watch_notes),
		[FD_WATCH_SKIPPED] = bpf_map__fd(skeleton->maps.watch_skipped),
		[FD_VAULT_NOTES] = bpf_map__fd(skeleton->maps.vault_notes),
		[FD_VAULT_CONTROL] = bpf_map__fd(skeleton->maps.data_vault),
		[FD_LIST_RUNNING] = bpf_program__fd(skeleton->progs.list_running),
		[FD_REFRESH] = bpf_program__fd(skeleton->progs.refresh),
	};
	int r = 0;

	for (size_t i = 0; i < ARRAY_SIZE(shared) && r == 0; i++)
		r = keep_fd(shared[i], &fds[i]);
	for (enum hook hook = 0; hook < (parse ? HOOK_COUNT : HOOK_MAPPING) && r == 0; hook++)
		r = attach_hook(skeleton, hook, fds);
	return r < 0 ? r : discover_events(skeleton);
}

static int refused(struct problem *problem, int error, const char *step)
{
	if (error == -EPERM)
		return problem_set(
			problem, error,
			"The kernel refuses to %s tracing programs: %m. Run on the host and not in a "
			"container, with no lockdown or security policy against BPF.",
			step);
	return problem_set(
		problem, error,
		"Cannot %s the BPF programs: %m. The kernel needs CONFIG_BPF_JIT=y and "
		"CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS=y; 'buildidctl check --verbose' shows its log.",
		step);
}

int counter_attach(const struct counter_config *config, int fds[COUNTER_FD_COUNT], struct counter_info *ret,
                   struct problem *problem)
{
	_cleanup_(counter__destroyp) struct counter *skeleton = NULL;
	struct kernel_features features;
	bool parse;
	int r;

	for (size_t i = 0; i < COUNTER_FD_COUNT; i++)
		fds[i] = -1;
	counter_route_libbpf_log();

	r = probe_kernel(&features, problem);
	if (r == 0)
		r = probe_rights(problem);
	if (r == 0)
		r = choose_source(config->source, &features, ret, problem);
	if (r < 0)
		return r;

	parse = ret->source == SOURCE_PARSE;
	r = load(config, &features, parse, &skeleton);
	if (r < 0)
		return refused(problem, r, "load");
	r = attach(skeleton, parse, fds);
	if (r < 0) {
		counter_close(fds);
		if (r != -EPERM && !features.direct_calls)
			return problem_set(
				problem, r,
				"This kernel cannot attach BPF programs to its functions, since it lacks "
				"CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS. On arm64, that takes Linux 6.4 or later.");
		return refused(problem, r, "attach");
	}
	return 0;
}

void counter_close(int fds[COUNTER_FD_COUNT])
{
	for (size_t i = COUNTER_FD_COUNT; i-- > 0;) {
		closep(&fds[i]);
		fds[i] = -1;
	}
}

uint64_t fnv1a(uint64_t hash, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
	return hash;
}

uint64_t counter_fingerprint(const struct counter_config *config)
{
	const uint32_t settings[] = {COUNTERS_LAYOUT, config->source, config->max_events, config->max_files};
	size_t size;
	const void *object = counter__elf_bytes(&size);

	return fnv1a(fnv1a(0xcbf29ce484222325, object, size), settings, sizeof(settings));
}
