/* SPDX-License-Identifier: GPL-2.0-only */
/* An ordinary user sees the totals and their own recorders, and nothing of anyone else's. */
#include <fcntl.h>
#include <sys/stat.h>

#include "include/protocol.h"
#include "lib/vault/binary.h"
#include "tests/bpf/service/service.h"

#define CGROUP_ROOT "/sys/fs/cgroup/"

/* The process, the cgroup and the private file of a user's recording all have one telling name. */
struct recording {
	uid_t uid;
	const char *name;
	pid_t pid;
	ino_t inode;
};

static struct recording alice = {ALICE, "alices-own"}, bob = {BOB, "bobs-own"}, root = {0, "roots-own"};

static void record(struct recording *recording, int common_file)
{
	const int files[] = {must(open(recording->name, O_RDWR | O_CREAT | O_CLOEXEC, 0755)), common_file};
	struct counts *truth = shared_memory(sizeof(*truth));
	_cleanup_free_ char *home = shell("sed -n 's/^0:://p' /proc/self/cgroup");
	struct stat st;

	write_content(files[0], ELF_WITH_ID);
	evict(files[0]);
	must(fstat(files[0], &st));
	recording->inode = st.st_ino;

	shell_run("cd " CGROUP_ROOT " && mkdir -p %s && echo %d >%s/cgroup.procs", recording->name, getpid(),
	          recording->name);
	recording->pid = start_recorder(recording->name, recording->uid, files, ARRAY_SIZE(files), truth);
	wait_for_success(recording->pid);
	shell_run("echo %d >" CGROUP_ROOT "%s/cgroup.procs", getpid(), home);
	shell_run("rmdir " CGROUP_ROOT "%s", recording->name);
	check_equal(truth->faults, 2);
}

/* Alice comes in the middle, so that she is neither the first nor the last to map the common file. */
static void record_all(void)
{
	int common_file = empty_file();

	record(&bob, common_file);
	record(&alice, common_file);
	record(&root, common_file);
}

static bool has_number(const char *text, const char *key, uint64_t value)
{
	char needle[64];
	size_t length = (size_t)snprintf(needle, sizeof(needle), "\"%s\":%" PRIu64, key, value);

	for (text = strstr(text, needle); text; text = strstr(text + 1, needle))
		if (text[length] == ',' || text[length] == '}')
			return true;
	return false;
}

static bool tells_of(json_object *reply, const struct recording *recording)
{
	const char *text = json_format(reply);

	return strstr(text, recording->name) || has_number(text, "pid", recording->pid) ||
	       has_number(text, "inode", recording->inode);
}

static void expect_silence_on(json_object *reply, const struct recording *recording)
{
	if (tells_of(reply, recording))
		fail("Another user learns of %s: %s", recording->name, json_format(reply));
}

static json_object *call_as(uid_t uid, const char *method, json_object *parameters)
{
	json_object *reply;

	connect_as(uid);
	reply = daemon_call(service, method, parameters);
	connect_as(0);
	return reply;
}

static void check_method(const char *method)
{
	_cleanup_json_ json_object *for_root = call_as(0, method, NULL),
				   *for_alice = call_as(ALICE, method, NULL),
				   *for_carol = call_as(CAROL, method, NULL);

	/* The control: whatever tells root of Alice's recording tells her too. */
	note("%s %s", method, tells_of(for_root, &alice) ? "tells of recordings" : "tells of no recording");
	if (tells_of(for_root, &alice))
		check(tells_of(for_alice, &alice) && tells_of(for_root, &bob));
	expect_silence_on(for_alice, &bob);
	expect_silence_on(for_alice, &root);
	expect_silence_on(for_carol, &alice);
	expect_silence_on(for_carol, &bob);
	expect_silence_on(for_carol, &root);
}

static unsigned int check_interface(const char *interface)
{
	_cleanup_json_ json_object *parameters = json_new_object(), *reply = NULL;
	unsigned int methods = 0;
	const char *line;

	json_set_string(parameters, "interface", interface);
	reply = daemon_call(service, "org.varlink.service.GetInterfaceDescription", parameters);
	for (line = string_of(reply, "description"); (line = strstr(line, "\nmethod ")); methods++) {
		_cleanup_free_ char *method = NULL;

		line += strlen("\nmethod ");
		must(asprintf(&method, "%s.%.*s", interface, (int)strcspn(line, "("), line));
		/* These two list nothing. The subtest below and tests/system/vault.test try them. */
		if (!streq(method, STATS_INTERFACE ".Watch") && !streq(method, VAULT_INTERFACE ".Open"))
			check_method(method);
	}
	return methods;
}

/* The methods come from introspection, so a new one cannot be forgotten here. */
SUBTEST(access, every_method)
{
	_cleanup_json_ json_object *info = daemon_call(service, "org.varlink.service.GetInfo", NULL);
	json_object *interfaces = member(info, "interfaces", json_type_array);
	unsigned int methods = 0;

	record_all();
	for (size_t i = 0; i < json_object_array_length(interfaces); i++) {
		const char *interface = json_object_get_string(json_object_array_get_idx(interfaces, i));

		if (!streq(interface, "org.varlink.service"))
			methods += check_interface(interface);
	}
	check(methods >= 7);
}

static size_t count_rows(uid_t uid, const char *method, const char *key, json_object *parameters)
{
	_cleanup_json_ json_object *reply = call_as(uid, method, parameters);

	return json_object_array_length(member(reply, key, json_type_array));
}

/* Not even whether a filter matches may tell of another user's process or cgroup. */
SUBTEST(access, filters_and_counts)
{
	static const char *const lists[][2] = {
		{"ListEvents", "events"}, {"ListFiles", "files"}, {"ListCgroups", "cgroups"}};
	_cleanup_json_ json_object *by_pid = json_new_object(), *by_cgroup = json_new_object();

	alice.uid = NEWCOMER; /* has no rows from other subtests */
	record_all();
	json_set_u64(json_set_object(by_pid, "filter"), "pid", bob.pid);
	json_set_string(json_set_object(by_cgroup, "filter"), "cgroup", "/bobs-own");

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const char *method = lists[i][0], *key = lists[i][1];
		_cleanup_json_ json_object *own = call_as(alice.uid, method, NULL);

		if (!streq(key, "cgroups")) { /* that list takes no pid */
			check(count_rows(BOB, method, key, by_pid) > 0);
			check_equal(count_rows(alice.uid, method, key, by_pid), 0);
		}
		check(count_rows(BOB, method, key, by_cgroup) > 0);
		check_equal(count_rows(alice.uid, method, key, by_cgroup), 0);
		check_equal(count_rows(CAROL, method, key, NULL), 0);

		/* Of the common file's three faults, one is hers. */
		check_equal(sum_of(member(own, key, json_type_array), "faults"), 2);
	}

	connect_as(CAROL);
	verify_totals(service, (struct counts){.mmaps = 6, .faults = 6, .missing = 6});
}

static void expect_watched(struct varlink_client *client, const struct recording *recording)
{
	for (int i = 0; i < 2; i++) {
		_cleanup_json_ json_object *reply = NULL;

		check_equal(varlink_receive(client, REPLY_TIMEOUT_MS, &reply), 1);
		check_equal(number_of(member(reply, "record", json_type_object), "pid"), recording->pid);
		check_equal(number_of(reply, "skipped"), 0);
	}
}

SUBTEST(access, watch)
{
	_cleanup_(varlink_client_freep) struct varlink_client *for_root = service_watch(), *for_alice = NULL;
	_cleanup_json_ json_object *extra = NULL;

	connect_as(ALICE);
	for_alice = service_watch();
	connect_as(0);
	record_all();

	expect_watched(for_root, &bob);
	expect_watched(for_root, &alice);
	expect_watched(for_root, &root);
	expect_watched(for_alice, &alice);
	check_equal(-varlink_receive(for_alice, 500, &extra), ETIMEDOUT);
}
