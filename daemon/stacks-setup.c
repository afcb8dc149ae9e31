/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/stacks-setup.h"

#include "lib/log.h"

static void tell(void *userdata, const struct stack_file *file, enum stack_news news)
{
	struct stacks *stacks = userdata;

	if (news == STACK_NEWS_FIRST)
		journal_stack_file(stacks->journal, file);
	watch_tell_stack(stacks->watch, file);
}

void stacks_attach(struct stacks *stacks, const struct settings *settings, struct inherited_fds *inherited)
{
	stacks->view.hold_limit = (uint32_t)settings->hold_files;
	if (stack_handover_begin(&stacks->saved, inherited, settings->stacks, &stacks->view.why_not) == 0)
		stacks->view.model = &stacks->saved.memory->model;
}

int stacks_start(struct stacks *stacks, sd_event *event, const struct settings *settings,
                 struct journal *journal, struct watch *watch)
{
	struct stack_memory *memory = stacks->saved.memory;
	struct stack_collector_config config;

	if (!memory) {
		if (settings->stacks)
			log_warning("BPF stacks are not counted. %s", stacks->view.why_not.text);
		return 0;
	}
	stacks->journal = journal;
	stacks->watch = watch;
	config = (struct stack_collector_config){
		.fds = stacks->saved.fds,
		.model = &memory->model,
		.settings = {stacks->view.hold_limit, memory->info.parser_reads_any_page},
		.idle_seconds = settings->hold_idle,
		.tell = tell,
		.userdata = stacks,
	};
	return stack_collector_new(event, &config, &stacks->view.collector);
}

void stacks_done(struct stacks *stacks)
{
	stack_collector_free(stacks->view.collector);
	stack_handover_done(&stacks->saved);
}
