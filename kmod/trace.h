/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tracepoints. Like sysfs, they show no key, address or page frame. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kcomm

#if !defined(KCOMM_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define KCOMM_TRACE_H

#include <linux/tracepoint.h>

#include <kcomm_uapi.h>

/* clang-format off */
TRACE_EVENT(kcomm_context_open,
	    TP_PROTO(u64 context),
	    TP_ARGS(context),
	    TP_STRUCT__entry(__field(u64, context)),
	    TP_fast_assign(__entry->context = context;),
	    TP_printk("context=%llu", __entry->context));

TRACE_EVENT(kcomm_context_close,
	    TP_PROTO(u64 context, bool died),
	    TP_ARGS(context, died),
	    TP_STRUCT__entry(__field(u64, context) __field(bool, died)),
	    TP_fast_assign(__entry->context = context; __entry->died = died;),
	    TP_printk("context=%llu died=%d", __entry->context, __entry->died));

TRACE_EVENT(kcomm_connect,
	    TP_PROTO(u64 context, u64 peer),
	    TP_ARGS(context, peer),
	    TP_STRUCT__entry(__field(u64, context) __field(u64, peer)),
	    TP_fast_assign(__entry->context = context; __entry->peer = peer;),
	    TP_printk("context=%llu peer=%llu", __entry->context, __entry->peer));

TRACE_EVENT(kcomm_limit_hit,
	    TP_PROTO(u64 context, u32 limit),
	    TP_ARGS(context, limit),
	    TP_STRUCT__entry(__field(u64, context) __field(u32, limit)),
	    TP_fast_assign(__entry->context = context; __entry->limit = limit;),
	    TP_printk("context=%llu limit=%u", __entry->context, __entry->limit));

DECLARE_EVENT_CLASS(kcomm_pinning,
		    TP_PROTO(u64 context, u64 region, u64 len),
		    TP_ARGS(context, region, len),
		    TP_STRUCT__entry(__field(u64, context) __field(u64, region) __field(u64, len)),
		    TP_fast_assign(__entry->context = context;
				   __entry->region = region;
				   __entry->len = len;),
		    TP_printk("context=%llu region=%llu len=%llu",
			      __entry->context, __entry->region, __entry->len));

DEFINE_EVENT(kcomm_pinning, kcomm_pin,
	     TP_PROTO(u64 context, u64 region, u64 len),
	     TP_ARGS(context, region, len));

DEFINE_EVENT(kcomm_pinning, kcomm_unpin,
	     TP_PROTO(u64 context, u64 region, u64 len),
	     TP_ARGS(context, region, len));

TRACE_DEFINE_ENUM(KCDEV_REVOKED);
TRACE_DEFINE_ENUM(KCDEV_VALID);
TRACE_DEFINE_ENUM(KCDEV_SUSPECT);
TRACE_DEFINE_ENUM(KCDEV_ORPHANED);

TRACE_EVENT(kcomm_region_state,
	    TP_PROTO(u64 region, u32 state),
	    TP_ARGS(region, state),
	    TP_STRUCT__entry(__field(u64, region) __field(u32, state)),
	    TP_fast_assign(__entry->region = region; __entry->state = state;),
	    TP_printk("region=%llu state=%s", __entry->region,
		      __print_symbolic(__entry->state,
				       { KCDEV_REVOKED, "revoked" }, { KCDEV_VALID, "valid" },
				       { KCDEV_SUSPECT, "suspect" },
				       { KCDEV_ORPHANED, "orphaned" })));

TRACE_EVENT(kcomm_fault,
	    TP_PROTO(u64 context, u64 region, u32 pages, bool scratch),
	    TP_ARGS(context, region, pages, scratch),
	    TP_STRUCT__entry(__field(u64, context) __field(u64, region) __field(u32, pages)
			     __field(bool, scratch)),
	    TP_fast_assign(__entry->context = context;
			   __entry->region = region;
			   __entry->pages = pages;
			   __entry->scratch = scratch;),
	    TP_printk("context=%llu region=%llu pages=%u scratch=%d",
		      __entry->context, __entry->region, __entry->pages, __entry->scratch));

TRACE_EVENT(kcomm_command,
	    TP_PROTO(u64 context, const struct kcdev_command *command, int error),
	    TP_ARGS(context, command, error),
	    TP_STRUCT__entry(__field(u64, context) __field(u64, region) __field(u64, offset)
			     __field(u64, len) __field(u32, op) __field(int, error)),
	    TP_fast_assign(__entry->context = context;
			   __entry->region = command->grant.region;
			   __entry->offset = command->offset;
			   __entry->len = command->len;
			   __entry->op = command->op;
			   __entry->error = error;),
	    TP_printk("context=%llu region=%llu op=%u offset=%llu len=%llu error=%d",
		      __entry->context, __entry->region, __entry->op, __entry->offset,
		      __entry->len, __entry->error));
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
