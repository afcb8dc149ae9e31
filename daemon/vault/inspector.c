/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/inspector.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "daemon/shared/worker-process.h"
#include "lib/descriptors.h"
#include "lib/log.h"

#define TIMEOUT_MS 10000

int inspector_ask(struct inspector *inspector, int first, int second, struct inspect_reply *ret)
{
	const int fds[] = {first, second};

	if (inspector->pid == 0) {
		pid_t pid = 0;

		inspector->socket = worker_spawn(inspector->worker_path, INSPECT_PROTOCOL, &pid);
		if (inspector->socket < 0)
			return inspector->socket;
		inspector->pid = pid;
	}
	if (send_with_fds(inspector->socket, "", 1, fds, second < 0 ? 1 : 2, 0) >= 0 &&
	    poll(&(struct pollfd){.fd = inspector->socket, .events = POLLIN}, 1, TIMEOUT_MS) > 0 &&
	    recv(inspector->socket, ret, sizeof(*ret), MSG_DONTWAIT | MSG_TRUNC) == sizeof(*ret) &&
	    ret->id.size <= BUILD_ID_MAX)
		return 0;

	log_warning("The worker failed while looking into a copy in the vault");
	inspector_stop(inspector);
	*ret = (struct inspect_reply){};
	return 0;
}

void inspector_stop(struct inspector *inspector)
{
	if (inspector->pid == 0)
		return;
	close(inspector->socket);
	kill(inspector->pid, SIGKILL);
	waitpid(TAKE_VALUE(inspector->pid, 0), NULL, 0);
}
