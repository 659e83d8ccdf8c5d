// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Links: two ends, each with a mailbox of notes. An end that has news sits on its context's ready
 * list, whose length is the attention word.
 *
 * Connecting makes both ends at once, so there is nothing to accept, and what was sent outlives
 * the sender.
 */
#include <linux/file.h>
#include <linux/poll.h>

#include "internal.h"
#include "trace.h"

struct kcomm_note {
	struct list_head node;
	struct file *file;
	u8 data[KCDEV_NOTE_LEN];
};

struct kcomm_end {
	struct kcomm_link *link;
	struct kcomm_end *other;
	struct kcomm_context *context;
	u32 number;

	/* Under link->lock. */
	bool closed;
	bool refused; /* the other end awaits room in notes */
	unsigned int note_count;
	struct list_head notes;

	/* Under context->ready_lock. It is on the list while it has events. */
	u32 events;
	struct list_head ready;
};

struct kcomm_link {
	struct kref kref; /* each open end, and each call that is using one */
	spinlock_t lock; /* covers both mailboxes */
	struct kcomm_end ends[2];
};

#define LINK_NUMBERS XA_LIMIT(0, KCDEV_MAX_LINKS - 1)

static void signal_locked(struct kcomm_end *end, u32 events)
{
	struct kcomm_context *context = end->context;

	lockdep_assert_held(&end->link->lock);
	if (end->closed)
		return;

	spin_lock(&context->ready_lock);
	if (!end->events) {
		list_add_tail(&end->ready, &context->ready);
		WRITE_ONCE(context->status->attention, context->status->attention + 1);
	}
	end->events |= events;
	spin_unlock(&context->ready_lock);
	wake_up_interruptible_poll(&context->ready_wait, EPOLLIN | EPOLLRDNORM);
}

static void signal_end(struct kcomm_end *end, u32 events)
{
	spin_lock(&end->link->lock);
	signal_locked(end, events);
	spin_unlock(&end->link->lock);
}

static u32 take_events(struct kcomm_end *end)
{
	struct kcomm_context *context = end->context;
	u32 events = end->events;

	lockdep_assert_held(&context->ready_lock);
	if (events) {
		end->events = 0;
		list_del(&end->ready);
		WRITE_ONCE(context->status->attention, context->status->attention - 1);
	}
	return events;
}

static void free_link(struct kref *kref)
{
	struct kcomm_link *link = container_of(kref, struct kcomm_link, kref);

	kcomm_uncharge(link->ends[0].context, KCDEV_LIMIT_LINKS, 1);
	kcomm_context_put(link->ends[0].context);
	kcomm_context_put(link->ends[1].context);
	kfree(link);
}

static void put_end(struct kcomm_end *end)
{
	kref_put(&end->link->kref, free_link);
}

static struct kcomm_end *find_end(struct kcomm_context *context, u32 number)
{
	struct kcomm_end *end;

	xa_lock(&context->links);
	end = xa_load(&context->links, number);
	if (end)
		kref_get(&end->link->kref);
	xa_unlock(&context->links);
	return end;
}

/* receiver is the end that it was meant for. */
static void free_note(struct kcomm_end *receiver, struct kcomm_note *note)
{
	if (note->file)
		fput(note->file);
	kfree(note);
	kcomm_uncharge(receiver->context, KCDEV_LIMIT_NOTES, 1);
	kcomm_count(receiver->context, KCOMM_NOTES, -1);
}

/* Returns false if it was closed already. */
static bool shut_end(struct kcomm_end *end, struct list_head *unread)
{
	bool was_open;

	spin_lock(&end->link->lock);
	was_open = !end->closed;
	if (was_open) {
		end->closed = true;
		list_splice_init(&end->notes, unread);
		spin_lock(&end->context->ready_lock);
		take_events(end);
		spin_unlock(&end->context->ready_lock);
		signal_locked(end->other, KCDEV_LINK_ENDED);
	}
	spin_unlock(&end->link->lock);
	return was_open;
}

static void close_end(struct kcomm_end *end)
{
	struct kcomm_note *note, *next;
	LIST_HEAD(unread);

	if (!shut_end(end, &unread))
		return;
	xa_erase(&end->context->links, end->number);
	list_for_each_entry_safe(note, next, &unread, node)
		free_note(end, note);
	kcomm_count(end->context, KCOMM_LINKS, -1);
	kcomm_context_unkeep(end->other->context);
	put_end(end);
}

void kcomm_links_close(struct kcomm_context *context)
{
	struct kcomm_end *end;
	unsigned long number;

	xa_for_each(&context->links, number, end) {
		close_end(end);
		cond_resched();
	}
}

static void init_end(struct kcomm_link *link, int side, struct kcomm_context *context)
{
	struct kcomm_end *end = &link->ends[side];

	end->link = link;
	end->other = &link->ends[!side];
	end->context = kcomm_context_get(context);
	INIT_LIST_HEAD(&end->notes);
}

/* Returns the connecting end, with the link's only reference. */
static struct kcomm_end *alloc_link(struct kcomm_context *from, struct kcomm_context *to)
{
	int ret = kcomm_charge(from, KCDEV_LIMIT_LINKS, 1);
	struct kcomm_link *link;

	if (ret)
		return ERR_PTR(ret);
	link = kzalloc(sizeof(*link), GFP_KERNEL_ACCOUNT);
	if (!link) {
		kcomm_uncharge(from, KCDEV_LIMIT_LINKS, 1);
		return ERR_PTR(-ENOMEM);
	}
	kref_init(&link->kref);
	spin_lock_init(&link->lock);
	init_end(link, 0, from);
	init_end(link, 1, to);
	return &link->ends[0];
}

/* Takes a number that lookups do not find until open_end(). */
static int reserve_end(struct kcomm_end *end)
{
	return xa_alloc(&end->context->links, &end->number, NULL, LINK_NUMBERS, GFP_KERNEL_ACCOUNT);
}

static void open_end(struct kcomm_end *end)
{
	kcomm_count(end->context, KCOMM_LINKS, 1);
	xa_store(&end->context->links, end->number, end, GFP_KERNEL_ACCOUNT);
}

static int admit(struct kcomm_end *far)
{
	struct kcomm_context *target = far->context;
	int ret;

	mutex_lock(&target->admit_lock);
	ret = target->closed ? -ECONNREFUSED : reserve_end(far);
	if (!ret) {
		refcount_inc(&target->keepers);
		refcount_inc(&far->other->context->keepers);
		kref_get(&far->link->kref);
		open_end(far);
		signal_end(far, KCDEV_LINK_NEW);
	}
	mutex_unlock(&target->admit_lock);
	return ret == -EBUSY ? -EAGAIN : ret;
}

static int connect_to(struct kcomm_context *context, struct kcomm_context *target)
{
	struct kcomm_end *near = alloc_link(context, target);
	int ret;

	if (IS_ERR(near))
		return PTR_ERR(near);
	ret = reserve_end(near);
	if (ret)
		goto put;
	ret = admit(near->other);
	if (ret)
		goto unreserve;

	trace_kcomm_connect(context->id, target->id);
	ret = near->number;
	open_end(near);
	return ret;

unreserve:
	xa_release(&context->links, near->number);
put:
	put_end(near);
	return ret == -EBUSY ? -ENOSPC : ret;
}

long kcomm_ioctl_connect(struct kcomm_context *context, union kcomm_args *args)
{
	struct kcomm_context *target;
	int ret = -ECONNREFUSED;
	u64 secret[2];

	if (args->connect.flags)
		return -EINVAL;
	target = kcomm_context_find(args->connect.context);
	if (!target)
		return ret;

	memcpy(secret, args->connect.secret, sizeof(secret));
	if (uid_eq(target->uid, context->uid) && kcomm_secrets_equal(target->secret, secret)) {
		args->connect.pid = pid_vnr(target->pid);
		ret = connect_to(context, target);
	}
	kcomm_context_put(target);
	return ret;
}

/* Runs action on the end that an ioctl names. */
static long with_end(struct kcomm_context *context, u32 number, u32 flags, union kcomm_args *args,
		     int (*action)(struct kcomm_end *end, union kcomm_args *args))
{
	struct kcomm_end *end;
	int ret;

	if (flags)
		return -EINVAL;
	end = find_end(context, number);
	if (!end)
		return -ENOENT;
	ret = action(end, args);
	put_end(end);
	return ret;
}

static int disconnect(struct kcomm_end *end, union kcomm_args *args)
{
	close_end(end);
	return 0;
}

long kcomm_ioctl_disconnect(struct kcomm_context *context, union kcomm_args *args)
{
	return with_end(context, args->link.link, args->link.flags, args, disconnect);
}

static int wake(struct kcomm_end *end, union kcomm_args *args)
{
	signal_end(end->other, KCDEV_LINK_WAKE);
	kcomm_count(end->context, KCOMM_WAKES_SENT, 1);
	return 0;
}

long kcomm_ioctl_wake(struct kcomm_context *context, union kcomm_args *args)
{
	return with_end(context, args->link.link, args->link.flags, args, wake);
}

static struct kcomm_note *alloc_note(struct kcomm_end *sender, const u8 *data)
{
	int ret = kcomm_charge(sender->context, KCDEV_LIMIT_NOTES, 1);
	struct kcomm_note *note;

	if (ret)
		return ERR_PTR(ret);
	note = kzalloc(sizeof(*note), GFP_KERNEL_ACCOUNT);
	if (!note) {
		kcomm_uncharge(sender->context, KCDEV_LIMIT_NOTES, 1);
		return ERR_PTR(-ENOMEM);
	}
	memcpy(note->data, data, sizeof(note->data));
	kcomm_count(sender->other->context, KCOMM_NOTES, 1);
	return note;
}

static int deliver(struct kcomm_end *receiver, struct kcomm_note *note)
{
	int ret = 0;

	spin_lock(&receiver->link->lock);
	if (receiver->closed || receiver->other->closed) {
		ret = -ECONNRESET;
	} else if (receiver->note_count >= KCDEV_MAX_NOTES) {
		receiver->refused = true;
		ret = -EAGAIN;
	} else {
		list_add_tail(&note->node, &receiver->notes);
		receiver->note_count++;
		signal_locked(receiver, KCDEV_LINK_NOTE);
	}
	spin_unlock(&receiver->link->lock);
	return ret;
}

static int enclose(struct kcomm_note *note, int fd, struct kcomm_end *receiver)
{
	struct file *file = fd == -1 ? NULL : kcomm_segment_fget(fd, receiver->context->id);

	if (IS_ERR(file))
		return PTR_ERR(file);
	note->file = file;
	return 0;
}

static int send_note(struct kcomm_end *end, union kcomm_args *args)
{
	struct kcomm_note *note = alloc_note(end, args->send.note);
	int ret;

	if (IS_ERR(note))
		return PTR_ERR(note);
	ret = enclose(note, args->send.fd, end->other) ?: deliver(end->other, note);
	if (ret)
		free_note(end->other, note);
	else
		kcomm_count(end->context, KCOMM_NOTES_SENT, 1);
	return ret;
}

long kcomm_ioctl_send(struct kcomm_context *context, union kcomm_args *args)
{
	return with_end(context, args->send.link, args->send.flags | args->send.reserved, args,
			send_note);
}

/* -EMFILE, for a note that needs a descriptor, unless the caller has one to put it in. */
static struct kcomm_note *take_note(struct kcomm_end *end, bool have_fd, u32 *more)
{
	struct kcomm_note *note;

	spin_lock(&end->link->lock);
	note = list_first_entry_or_null(&end->notes, struct kcomm_note, node);
	if (!note) {
		note = ERR_PTR(end->other->closed ? -ECONNRESET : -EAGAIN);
	} else if (note->file && !have_fd) {
		signal_locked(end, KCDEV_LINK_NOTE);
		note = ERR_PTR(-EMFILE);
	} else {
		list_del(&note->node);
		end->note_count--;
		*more = end->note_count || end->other->closed;
		if (end->refused)
			signal_locked(end->other, KCDEV_LINK_SPACE);
		end->refused = false;
	}
	spin_unlock(&end->link->lock);
	return note;
}

static int receive_note(struct kcomm_end *end, union kcomm_args *args)
{
	int fd = get_unused_fd_flags(O_CLOEXEC);
	struct kcomm_note *note = take_note(end, fd >= 0, &args->recv.more);

	if (fd >= 0 && (IS_ERR(note) || !note->file))
		put_unused_fd(fd);
	if (IS_ERR(note))
		return PTR_ERR(note);

	memcpy(args->recv.note, note->data, sizeof(note->data));
	args->recv.fd = note->file ? fd : -1;
	if (note->file)
		fd_install(fd, get_file(note->file));
	free_note(end, note);
	kcomm_count(end->context, KCOMM_NOTES_RECEIVED, 1);
	return 0;
}

long kcomm_ioctl_recv(struct kcomm_context *context, union kcomm_args *args)
{
	return with_end(context, args->recv.link, args->recv.flags, args, receive_note);
}

static bool next_event(struct kcomm_context *context, struct kcdev_link_event *event)
{
	struct kcomm_end *end;

	spin_lock(&context->ready_lock);
	end = list_first_entry_or_null(&context->ready, struct kcomm_end, ready);
	if (end) {
		*event = (struct kcdev_link_event){ .link = end->number };
		event->events = take_events(end);
		if (event->events & KCDEV_LINK_NEW)
			event->pid = pid_vnr(end->other->context->pid);
	}
	spin_unlock(&context->ready_lock);
	return end;
}

long kcomm_ioctl_events(struct kcomm_context *context, union kcomm_args *args)
{
	struct kcdev_link_event __user *events = u64_to_user_ptr(args->events.events);
	struct kcdev_link_event event;
	long count;

	if (args->events.flags || args->events.count > KCDEV_MAX_EVENTS)
		return -EINVAL;
	/* A bad buffer must not cost an event. */
	if (clear_user(events, args->events.count * sizeof(event)))
		return -EFAULT;

	for (count = 0; count < args->events.count && next_event(context, &event); count++)
		if (copy_to_user(&events[count], &event, sizeof(event)))
			return -EFAULT;
	return count;
}
