/* SPDX-License-Identifier: GPL-2.0-only */
#include "bpf/stack-camera.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "bpf/loader.h"

#include "stack-camera.skel.h"

struct stack_camera {
	struct stack_camera_bpf *skeleton;
	int event;
};

int stack_camera_new(struct stack_camera **ret)
{
	_cleanup_(stack_camera_freep) struct stack_camera *camera = calloc(1, sizeof(*camera));
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.disabled = true,
		.exclude_kernel = true,
	};

	if (!camera)
		return -ENOMEM;
	camera->event = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (camera->event < 0)
		return -errno;
	counter_route_libbpf_log();
	camera->skeleton = stack_camera_bpf__open_and_load();
	if (!camera->skeleton)
		return -errno;
	if (ioctl(camera->event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(camera->skeleton->progs.on_sample)) <
	    0)
		return -errno;
	*ret = TAKE_PTR(camera);
	return 0;
}

void stack_camera_free(struct stack_camera *camera)
{
	if (!camera)
		return;
	closep(&camera->event);
	stack_camera_bpf__destroy(camera->skeleton);
	free(camera);
}

int stack_camera_shoot(struct stack_camera *camera, void (*code)(void), struct camera_tally *ret)
{
	const struct stack_camera_bpf__bss *seen = camera->skeleton->bss;

	if (ioctl(camera->event, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return -errno;
	code();
	if (ioctl(camera->event, PERF_EVENT_IOC_DISABLE, 0) < 0)
		return -errno;

	*ret = (struct camera_tally){.frames = seen->frames, .missing = seen->missing};
	if (seen->latest.status == BPF_STACK_BUILD_ID_VALID)
		ret->latest = build_id_make(seen->latest.build_id, sizeof(seen->latest.build_id));
	return 0;
}
