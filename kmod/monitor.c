// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events over generic netlink. Multicast would tell every user, so each subscriber gets a copy. */
#include <linux/cred.h>
#include <linux/module.h>
#include <linux/pid_namespace.h>
#include <net/genetlink.h>
#include <net/sock.h>

#include "internal.h"

#define EVENT_ROOM 128

struct kcomm_subscriber {
	struct list_head node;
	struct sock *socket; /* another user could bind its port before its close is heard of */
	const struct cred *cred;
	struct pid_namespace *pid_ns;
	bool hears_all;
	u64 lost;
};

struct kcomm_event {
	enum kcdev_genl_command what;
	struct kcomm_context *context;
	struct kcomm_region *region;
	enum kcdev_limit limit;
};

static LIST_HEAD(subscribers);
static DEFINE_MUTEX(subscribers_lock);

static int check_room(const struct kcomm_subscriber *new)
{
	struct kcomm_subscriber *subscriber;
	int count = 0;

	list_for_each_entry(subscriber, &subscribers, node) {
		if (subscriber->socket == new->socket)
			return -EALREADY;
		count += uid_eq(subscriber->cred->euid, new->cred->euid);
	}
	return count < KCDEV_MAX_SUBSCRIBERS ? 0 : -EDQUOT;
}

static void free_subscriber(struct kcomm_subscriber *subscriber)
{
	sock_put(subscriber->socket);
	put_cred(subscriber->cred);
	put_pid_ns(subscriber->pid_ns);
	kfree(subscriber);
}

static int subscribe(struct sk_buff *skb, struct genl_info *info)
{
	struct kcomm_subscriber *subscriber = kzalloc(sizeof(*subscriber), GFP_KERNEL_ACCOUNT);
	int ret;

	if (!subscriber)
		return -ENOMEM;
	subscriber->socket = NETLINK_CB(skb).sk;
	sock_hold(subscriber->socket);
	/* The opener's, since a privileged program can be made to write to somebody's socket. */
	subscriber->cred = get_cred(subscriber->socket->sk_socket->file->f_cred);
	subscriber->pid_ns = get_pid_ns(task_active_pid_ns(current));
	subscriber->hears_all = netlink_capable(skb, CAP_SYS_ADMIN);

	mutex_lock(&subscribers_lock);
	ret = check_room(subscriber);
	if (!ret)
		list_add_tail(&subscriber->node, &subscribers);
	mutex_unlock(&subscribers_lock);
	if (ret)
		free_subscriber(subscriber);
	return ret;
}

/* Drops those whose sockets have closed, or all. */
static void unsubscribe(bool all)
{
	struct kcomm_subscriber *subscriber, *next;

	mutex_lock(&subscribers_lock);
	list_for_each_entry_safe(subscriber, next, &subscribers, node) {
		if (all || sock_flag(subscriber->socket, SOCK_DEAD)) {
			list_del(&subscriber->node);
			free_subscriber(subscriber);
		}
	}
	mutex_unlock(&subscribers_lock);
}

static int notice_close(struct notifier_block *block, unsigned long event, void *data)
{
	const struct netlink_notify *socket = data;

	if (event == NETLINK_URELEASE && socket->protocol == NETLINK_GENERIC)
		unsubscribe(false);
	return NOTIFY_DONE;
}

static struct notifier_block close_notifier = { .notifier_call = notice_close };

static const struct genl_small_ops requests[] = {
	{ .cmd = KCDEV_GENL_SUBSCRIBE, .doit = subscribe },
};

static struct genl_family family __ro_after_init = {
	.name = KCDEV_GENL_NAME,
	.version = KCDEV_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.small_ops = requests,
	.n_small_ops = ARRAY_SIZE(requests),
};

static int put_u64(struct sk_buff *skb, enum kcdev_genl_attr attr, u64 value)
{
	return nla_put_u64_64bit(skb, attr, value, KCDEV_ATTR_PAD);
}

static int put_event(struct sk_buff *skb, const struct kcomm_event *event,
		     const struct kcomm_subscriber *to)
{
	const struct kcomm_context *context = event->context;
	void *header = genlmsg_put(skb, 0, 0, &family, 0, event->what);

	if (!header || put_u64(skb, KCDEV_ATTR_CONTEXT, context->id) ||
	    nla_put_u32(skb, KCDEV_ATTR_PID, pid_nr_ns(context->pid, to->pid_ns)) ||
	    nla_put_u32(skb, KCDEV_ATTR_UID, from_kuid_munged(to->cred->user_ns, context->uid)) ||
	    put_u64(skb, KCDEV_ATTR_LOST, to->lost))
		return -EMSGSIZE;
	if (event->region && (put_u64(skb, KCDEV_ATTR_REGION, event->region->grant.region) ||
			      put_u64(skb, KCDEV_ATTR_BYTES, event->region->len)))
		return -EMSGSIZE;
	if (event->what == KCDEV_GENL_LIMIT_HIT && nla_put_u32(skb, KCDEV_ATTR_LIMIT, event->limit))
		return -EMSGSIZE;
	genlmsg_end(skb, header);
	return 0;
}

/* It never waits for the subscriber. */
static int send_event(const struct kcomm_event *event, const struct kcomm_subscriber *to)
{
	struct sk_buff *skb = genlmsg_new(EVENT_ROOM, GFP_KERNEL | __GFP_NOWARN);
	int ret = skb ? put_event(skb, event, to) : -ENOMEM;

	if (!ret)
		ret = sock_queue_rcv_skb(to->socket, skb);
	if (ret)
		nlmsg_free(skb);
	return ret;
}

static void report(const struct kcomm_event *event)
{
	struct kcomm_subscriber *to;

	if (list_empty(&subscribers))
		return;
	mutex_lock(&subscribers_lock);
	list_for_each_entry(to, &subscribers, node) {
		if (!to->hears_all && !uid_eq(to->cred->euid, event->context->uid))
			continue;
		if (send_event(event, to))
			to->lost++;
	}
	mutex_unlock(&subscribers_lock);
}

void kcomm_report_context(struct kcomm_context *context, enum kcdev_genl_command what)
{
	report(&(struct kcomm_event){ .what = what, .context = context });
}

void kcomm_report_invalidation(struct kcomm_region *region)
{
	report(&(struct kcomm_event){
		.what = KCDEV_GENL_REGION_INVALIDATED,
		.context = region->owner,
		.region = region,
	});
}

void kcomm_report_limit(struct kcomm_context *context, enum kcdev_limit limit)
{
	report(&(struct kcomm_event){
		.what = KCDEV_GENL_LIMIT_HIT,
		.context = context,
		.limit = limit,
	});
}

int __init kcomm_monitor_init(void)
{
	int ret = netlink_register_notifier(&close_notifier);

	if (ret)
		return ret;
	ret = genl_register_family(&family);
	if (ret)
		netlink_unregister_notifier(&close_notifier);
	return ret;
}

void kcomm_monitor_exit(void)
{
	genl_unregister_family(&family);
	netlink_unregister_notifier(&close_notifier);
	unsubscribe(true);
}
