// SPDX-License-Identifier: MIT
/* Pins, attachments and the process's side of the command queue. */
#include "host/grant.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "host/kernel.h"
#include "util/log.h"
#include "util/thread.h"

struct kc_grants {
	struct kc_kernel *kernel;
	const struct kcdev_status *status;
	struct kcdev_queue *queue;
	uint32_t posted; /* the queue's tail catches up with this at each submit */
	uint32_t reaped;
	void *contexts[KCDEV_QUEUE_DEPTH];

	bool has_poller;
	pthread_t poller;
	uint64_t spin_ns;
	int poller_error; /* the thread's, if the module refuses it */
};

int kc_grants_open(struct kc_host *host, struct kc_grants **out)
{
	struct kc_grants *grants = calloc(1, sizeof(*grants));

	if (!grants)
		return kc_fail_errno("allocate a command queue");
	grants->kernel = kc_kernel_of(host);
	grants->status = grants->kernel->status;
	grants->posted = grants->reaped = kc_load(&grants->status->head);
	grants->queue =
		kc_kernel_map(grants->kernel, KCDEV_MAP_QUEUE, sizeof(*grants->queue), true);
	if (!grants->queue) {
		int err = kc_fail_errno("map the command queue");

		free(grants);
		return err;
	}
	*out = grants;
	return 0;
}

void kc_grants_close(struct kc_grants *grants)
{
	kc_poller_stop(grants);
	munmap(grants->queue, sizeof(*grants->queue));
	free(grants);
}

static struct kc_hold hold_of(struct kc_grants *grants, uint32_t handle)
{
	return (struct kc_hold){ &grants->status->states[handle], handle };
}

static int call_on_hold(struct kc_grants *grants, unsigned long request, const struct kc_hold *hold)
{
	return kc_kernel_call(grants->kernel, request,
			      &(struct kcdev_handle){ .handle = hold->handle });
}

int kc_hold_check(struct kc_grants *grants, const struct kc_hold *hold)
{
	int state = kc_load_acquire(hold->state);

	if (state == KCDEV_SUSPECT)
		state = call_on_hold(grants, KCDEV_IOC_CHECK, hold);
	switch (state) {
	case KCDEV_VALID:
		return 0;
	case KCDEV_ORPHANED:
		return -ECONNRESET;
	default:
		return state < 0 ? state : -ESTALE;
	}
}

int kc_pin_limit(struct kc_grants *grants, uint64_t *used, uint64_t *limit)
{
	struct kcdev_query query = { 0 };
	int err = kc_kernel_call(grants->kernel, KCDEV_IOC_QUERY, &query);

	*used = query.used[KCDEV_LIMIT_PINNED_BYTES];
	*limit = query.limit[KCDEV_LIMIT_PINNED_BYTES];
	return err;
}

static kc_cold int fail_pin(struct kc_grants *grants, int err, size_t len)
{
	uint64_t used, limit;

	if (len > KCDEV_MAX_REGION)
		return kc_fail(err, "cannot pin %zu bytes: the most for one region is %llu GiB",
			       len, KCDEV_MAX_REGION >> 30);
	switch (err) {
	case -EDQUOT:
		kc_pin_limit(grants, &used, &limit);
		return kc_fail(err,
			       "cannot pin %zu bytes: RLIMIT_MEMLOCK is %" PRIu64
			       ", and this user has pinned %" PRIu64 "; raise `ulimit -l`",
			       len, limit, used);
	case -ENOSPC:
		return kc_fail(err, "cannot pin memory: an endpoint may hold only %d regions",
			       KCDEV_MAX_HANDLES);
	case -EFAULT:
		return kc_fail(
			err,
			"cannot pin %zu bytes: they are unmapped, a device's, or for writing and read-only or a file's",
			len);
	default:
		return kc_fail_errno("pin memory");
	}
}

int kc_pin(struct kc_grants *grants, const void *addr, size_t len, unsigned rights,
	   struct kc_pin *pin)
{
	struct kcdev_register args = { .addr = (uintptr_t)addr, .len = len, .rights = rights };
	int handle = kc_kernel_call(grants->kernel, KCDEV_IOC_REGISTER, &args);

	if (handle < 0)
		return fail_pin(grants, handle, len);
	*pin = (struct kc_pin){ hold_of(grants, handle), args.grant };
	return 0;
}

void kc_unpin(struct kc_grants *grants, struct kc_pin *pin)
{
	call_on_hold(grants, KCDEV_IOC_RELEASE, &pin->hold);
}

int kc_attach(struct kc_grants *grants, const struct kcdev_grant *grant,
	      struct kc_attachment *attachment)
{
	struct kcdev_attach args = { .grant = *grant };
	int handle = kc_kernel_call(grants->kernel, KCDEV_IOC_ATTACH, &args);

	if (handle < 0)
		return handle;
	*attachment = (struct kc_attachment){
		.hold = hold_of(grants, handle),
		.map_offset = args.map_offset,
		.map_len = args.map_len,
		.len = args.len,
		.rights = args.rights,
	};
	if (!args.map_len)
		return 0;
	attachment->map = kc_kernel_map(grants->kernel, KCDEV_MAP_HANDLE(handle), args.map_len,
					args.rights & KCDEV_WRITE);
	if (!attachment->map) {
		int err = -errno;

		kc_detach(grants, attachment);
		return err;
	}
	return 0;
}

void kc_detach(struct kc_grants *grants, struct kc_attachment *attachment)
{
	if (attachment->map)
		munmap(attachment->map, attachment->map_len);
	call_on_hold(grants, KCDEV_IOC_RELEASE, &attachment->hold);
}

unsigned kc_commands_room(const struct kc_grants *grants)
{
	return KCDEV_QUEUE_DEPTH - (grants->posted - grants->reaped);
}

struct kcdev_command *kc_command_next(struct kc_grants *grants, void *context)
{
	uint32_t slot = grants->posted % KCDEV_QUEUE_DEPTH;

	if (!kc_commands_room(grants))
		return NULL;
	grants->posted++;
	grants->contexts[slot] = context;
	return &grants->queue->commands[slot];
}

/* It can fail only if the process is being killed. */
static void enter(struct kc_grants *grants, uint32_t flags)
{
	kc_kernel_call(grants->kernel, KCDEV_IOC_ENTER, &(struct kcdev_enter){ .flags = flags });
}

void kc_commands_submit(struct kc_grants *grants)
{
	if (kc_load(&grants->queue->tail) == grants->posted)
		return;
	kc_store_release(&grants->queue->tail, grants->posted);
	/* Pairs with the poller's barrier between saying that it sleeps and looking at tail. */
	kc_fence();
	if (kc_load(&grants->status->poller) != KCDEV_POLLER_AWAKE)
		enter(grants, KCDEV_ENTER_WAKE);
}

void kc_commands_finish(struct kc_grants *grants)
{
	kc_store_release(&grants->queue->tail, grants->posted);
	if (kc_load_acquire(&grants->status->head) != grants->posted)
		enter(grants, 0);
}

bool kc_command_reap(struct kc_grants *grants, struct kc_command_done *done)
{
	uint32_t slot = grants->reaped % KCDEV_QUEUE_DEPTH;
	const struct kcdev_completion *completion = &grants->status->completions[slot];

	if (kc_load_acquire(&grants->status->head) == grants->reaped)
		return false;
	*done = (struct kc_command_done){ grants->contexts[slot], completion->error,
					  completion->value };
	grants->reaped++;
	return true;
}

/* It leaves the counters alone, since they belong to the endpoint's thread. */
static void *run_poller(void *arg)
{
	struct kc_grants *grants = arg;
	struct kcdev_poll args = { .spin_ns = grants->spin_ns };

	while (ioctl(grants->kernel->host.fd, KCDEV_IOC_POLL, &args))
		if (errno != EINTR) {
			kc_store(&grants->poller_error, errno);
			break;
		}
	return NULL;
}

/* Returns once the module has the thread, or else an errno. */
static int create_poller(struct kc_grants *grants)
{
	int error = kc_spawn(&grants->poller, "kcomm-poller", run_poller, grants);

	if (error)
		return error;
	while (kc_load(&grants->status->poller) == KCDEV_POLLER_NONE &&
	       !(error = kc_load(&grants->poller_error)))
		sched_yield();
	if (error)
		pthread_join(grants->poller, NULL);
	return error;
}

int kc_poller_start(struct kc_grants *grants, uint64_t spin_ns)
{
	if (grants->has_poller)
		return 0;
	grants->spin_ns = kc_min(spin_ns, KCDEV_MAX_SPIN_NS);
	grants->poller_error = 0;
	kc_store(&grants->queue->stop, 0);
	errno = create_poller(grants);
	if (errno)
		return kc_fail_errno("start the poller thread");
	grants->kernel->config.stats->module_calls++;
	grants->has_poller = true;
	return 0;
}

void kc_poller_stop(struct kc_grants *grants)
{
	if (!grants->has_poller)
		return;
	kc_commands_finish(grants);
	kc_store(&grants->queue->stop, 1);
	kc_fence();
	enter(grants, KCDEV_ENTER_WAKE);
	pthread_join(grants->poller, NULL);
	grants->has_poller = false;
}
