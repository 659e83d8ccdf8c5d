// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The command queue: copies and atomics on peers' regions, always run by a thread of the process
 * that posted them.
 *
 * The process fills commands and then stores tail. The module fills completions and then stores
 * head. A poller stores ASLEEP and then looks at tail; the process stores tail and then looks at the
 * poller's state; with a full barrier in each, one of them sees the other.
 */
#include <linux/highmem.h>
#include <linux/nospec.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "internal.h"
#include "trace.h"

/* The most that is copied while a revocation waits. */
#define COPY_STEP (64 * PAGE_SIZE)

static struct page *page_at(struct kcomm_region *region, u64 offset)
{
	return region->pin.pages[(region->skip + offset) >> PAGE_SHIFT];
}

/* Returns the bytes copied, which stop short where the local side would fault. */
static size_t copy_resident(struct kcomm_region *region, u64 offset, char __user *local, size_t len,
			    bool put)
{
	size_t done = 0, left = 0;

	pagefault_disable();
	while (done < len && !left) {
		size_t in_page = offset_in_page(region->skip + offset + done);
		size_t step = min_t(size_t, len - done, PAGE_SIZE - in_page);
		void *remote = kmap_local_page(page_at(region, offset + done)) + in_page;

		if (put)
			left = __copy_from_user_inatomic(remote, local + done, step);
		else
			left = __copy_to_user_inatomic(local + done, remote, step);
		kunmap_local(remote);
		done += step - left;
	}
	pagefault_enable();
	return done;
}

/* The local side is faulted in outside the region's lock, so that a revocation never waits for it. */
static int copy(struct kcomm_region *region, const struct kcdev_command *command)
{
	char __user *local = u64_to_user_ptr(command->local);
	bool put = command->op == KCDEV_OP_PUT;
	u64 done = 0;

	while (done < command->len) {
		size_t step = min_t(u64, command->len - done, COPY_STEP), copied;

		if (!kcomm_region_enter(region))
			return -ESTALE;
		copied = copy_resident(region, command->offset + done, local + done, step, put);
		kcomm_region_leave(region);

		if (!copied && (put ? fault_in_readable(local + done, step) :
				      fault_in_writeable(local + done, step)) == step)
			return -EFAULT;
		if (fatal_signal_pending(current))
			return -EINTR;
		done += copied;
		cond_resched();
	}
	return 0;
}

static bool is_less(const struct kcdev_command *command, u64 a, u64 b)
{
	int sign = command->len * BITS_PER_BYTE - 1;

	if (command->flags & KCDEV_COMMAND_SIGNED)
		return sign_extend64(a, sign) < sign_extend64(b, sign);
	return a < b;
}

static u64 combine(const struct kcdev_command *command, u64 old)
{
	u64 mask = command->len == sizeof(u32) ? U32_MAX : U64_MAX;
	u64 operand = command->operand & mask;

	switch (command->op) {
	case KCDEV_OP_ADD:
		return old + operand;
	case KCDEV_OP_AND:
		return old & operand;
	case KCDEV_OP_OR:
		return old | operand;
	case KCDEV_OP_XOR:
		return old ^ operand;
	case KCDEV_OP_MIN:
		return is_less(command, operand, old) ? operand : old;
	case KCDEV_OP_MAX:
		return is_less(command, old, operand) ? operand : old;
	case KCDEV_OP_CSWAP:
		return old == (command->compare & mask) ? operand : old;
	default:
		return operand;
	}
}

static bool try_update(void *word, const struct kcdev_command *command, u64 *found)
{
	u64 old;

	if (command->len == sizeof(u32)) {
		old = READ_ONCE(*(u32 *)word);
		*found = cmpxchg((u32 *)word, old, combine(command, old));
	} else {
		old = READ_ONCE(*(u64 *)word);
		*found = cmpxchg((u64 *)word, old, combine(command, old));
	}
	return *found == old;
}

/* Each attempt takes the lock anew, so that contention on the word cannot delay a revocation. */
static int update(struct kcomm_region *region, const struct kcdev_command *command, u64 *found)
{
	size_t in_page = offset_in_page(region->skip + command->offset);

	if (!IS_ALIGNED(in_page, command->len))
		return -EINVAL;
	while (!fatal_signal_pending(current)) {
		void *word;
		bool done;

		if (!kcomm_region_enter(region))
			return -ESTALE;
		word = kmap_local_page(page_at(region, command->offset)) + in_page;
		done = try_update(word, command, found);
		kunmap_local(word);
		kcomm_region_leave(region);
		if (done)
			return 0;
		cond_resched();
	}
	return -EINTR;
}

static bool is_copy(const struct kcdev_command *command)
{
	return command->op == KCDEV_OP_GET || command->op == KCDEV_OP_PUT;
}

static bool is_well_formed(const struct kcdev_command *command)
{
	if (command->op >= KCDEV_OP_COUNT || command->reserved)
		return false;
	if (command->compare && command->op != KCDEV_OP_CSWAP)
		return false;
	if (is_copy(command))
		return !command->flags;
	return !(command->flags & ~KCDEV_COMMAND_SIGNED) &&
	       (command->len == sizeof(u32) || command->len == sizeof(u64));
}

static u32 rights_needed(const struct kcdev_command *command)
{
	if (!is_copy(command))
		return KCDEV_READ | KCDEV_WRITE;
	return command->op == KCDEV_OP_GET ? KCDEV_READ : KCDEV_WRITE;
}

/*
 * A command that finds the region valid takes effect before any change that follows, so nothing is
 * checked afterwards, and nothing is ever done twice.
 */
static int run_on(struct kcomm_region *region, const struct kcdev_command *command, u64 *value)
{
	u32 needed = rights_needed(command);
	int state;

	if (needed & ~region->rights)
		return -EACCES;
	if (!kcomm_within(command->offset, command->len, region->len))
		return -ERANGE;
	if (is_copy(command) && !access_ok(u64_to_user_ptr(command->local), command->len))
		return -EFAULT;
	barrier_nospec();

	state = kcomm_region_check(region);
	if (state < 0)
		return state;
	if (state == KCDEV_REVOKED)
		return -ESTALE;
	if (state == KCDEV_ORPHANED && (needed & KCDEV_WRITE))
		return -ECONNRESET;
	return is_copy(command) ? copy(region, command) : update(region, command, value);
}

static int run(struct kcomm_context *context, const struct kcdev_command *command, u64 *value)
{
	struct kcomm_region *region;
	int ret;

	if (!is_well_formed(command))
		return -EINVAL;
	region = kcomm_region_find(context, &command->grant);
	if (!region)
		return -ESTALE;
	ret = run_on(region, command, value);
	kcomm_region_put(region);
	if (!ret && is_copy(command))
		kcomm_count(context, KCOMM_COPIED_BYTES, command->len);
	return ret;
}

static void run_next(struct kcomm_context *context)
{
	u32 slot = context->head % KCDEV_QUEUE_DEPTH;
	struct kcdev_completion completion = {};
	struct kcdev_command command;

	memcpy(&command, &context->queue->commands[slot], sizeof(command));
	barrier(); /* from here on, only the copy */

	completion.error = run(context, &command, &completion.value);
	kcomm_count(context, KCOMM_COMMANDS, 1);
	trace_kcomm_command(context->id, &command, completion.error);
	context->status->completions[slot] = completion;
	WRITE_ONCE(context->head, context->head + 1);
	/* Pairs with the process's load of head. */
	smp_store_release(&context->status->head, context->head);
}

static int drain(struct kcomm_context *context)
{
	u32 count;

	if (mutex_lock_killable(&context->queue_lock))
		return -EINTR;
	/* Pairs with the process's store of tail. */
	count = smp_load_acquire(&context->queue->tail) - context->head;
	for (count = min_t(u32, count, KCDEV_QUEUE_DEPTH); count; count--) {
		if (fatal_signal_pending(current))
			break;
		run_next(context);
		cond_resched();
	}
	mutex_unlock(&context->queue_lock);
	return count ? -EINTR : 0;
}

long kcomm_ioctl_enter(struct kcomm_context *context, union kcomm_args *args)
{
	if (args->enter.flags & ~KCDEV_ENTER_WAKE || args->enter.reserved)
		return -EINVAL;
	if (!args->enter.flags || READ_ONCE(context->status->poller) == KCDEV_POLLER_NONE)
		return drain(context);
	wake_up_interruptible(&context->poller_wait);
	return 0;
}

static bool has_commands(struct kcomm_context *context)
{
	return READ_ONCE(context->queue->tail) != READ_ONCE(context->head);
}

static bool must_stop(struct kcomm_context *context)
{
	return READ_ONCE(context->queue->stop) || signal_pending(current);
}

static void set_poller(struct kcomm_context *context, enum kcdev_poller state)
{
	/* Pairs with the fence that the process puts between storing tail and loading this. */
	smp_store_mb(context->status->poller, state);
}

static void poll_commands(struct kcomm_context *context, u64 spin_ns)
{
	u64 idle_since = ktime_get_ns();

	while (!must_stop(context)) {
		if (has_commands(context)) {
			drain(context);
		} else if (ktime_get_ns() - idle_since < spin_ns) {
			cpu_relax();
			cond_resched();
			continue;
		} else {
			set_poller(context, KCDEV_POLLER_ASLEEP);
			wait_event_interruptible(context->poller_wait,
						 has_commands(context) || must_stop(context));
			set_poller(context, KCDEV_POLLER_AWAKE);
		}
		idle_since = ktime_get_ns();
	}
}

/* A thread of the process, unlike a kernel thread, has its cgroup, its affinity and its signals. */
long kcomm_ioctl_poll(struct kcomm_context *context, union kcomm_args *args)
{
	if (args->poll.flags || args->poll.reserved || args->poll.spin_ns > KCDEV_MAX_SPIN_NS)
		return -EINVAL;
	if (test_and_set_bit_lock(KCOMM_CLAIM_POLLER, &context->claims))
		return -EBUSY;

	set_poller(context, KCDEV_POLLER_AWAKE);
	poll_commands(context, args->poll.spin_ns);
	set_poller(context, KCDEV_POLLER_NONE);
	/* For whoever posted while it still looked awake. */
	drain(context);

	clear_bit_unlock(KCOMM_CLAIM_POLLER, &context->claims);
	return signal_pending(current) ? -ERESTARTSYS : 0;
}
