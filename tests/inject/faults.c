// SPDX-License-Identifier: MIT
/* How each function that the library imports can fail, as the library calls it, or that it cannot. */
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/futex.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "inject.h"

#define SHORT_READ 5
#define SHORT_WRITE 1001

static int option_of(const long *args, int name)
{
	int value = -1;

	getsockopt((int)args[0], SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
	return value;
}

static bool on_tcp(const long *args)
{
	return option_of(args, SO_DOMAIN) == AF_INET || option_of(args, SO_DOMAIN) == AF_INET6;
}

/* UCX 1.13 fails an assertion of its own if a link ends in the middle of its handshake. */
static bool may_be_cut(const long *args)
{
	return on_tcp(args) && strcmp(trial->transport, "ucx") != 0;
}

/* A socket that has sent nothing has room. */
static bool may_be_full(const long *args)
{
	struct tcp_info info = { 0 };

	getsockopt((int)args[0], IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	return info.tcpi_data_segs_out;
}

static bool on_unix(const long *args)
{
	return option_of(args, SO_DOMAIN) == AF_UNIX;
}

static bool on_stream(const long *args)
{
	return option_of(args, SO_TYPE) == SOCK_STREAM;
}

static bool on_file(const long *args)
{
	struct stat info;

	return !fstat((int)args[0], &info) && S_ISREG(info.st_mode);
}

/* Of send() and recv(). */
static bool blocks(const long *args)
{
	return !(fcntl((int)args[0], F_GETFL) & O_NONBLOCK) && !(args[3] & MSG_DONTWAIT);
}

static bool has_control(const long *args)
{
	return ((const struct msghdr *)args[1])->msg_controllen;
}

static bool is_long_write(const long *args)
{
	return on_stream(args) && args[2] > SHORT_WRITE;
}

/* Once it has worked, it always does. */
static bool has_no_endpoint(const long *args)
{
	return trial->scenario->flags & JOINS && !ep;
}

static bool adds(const long *args)
{
	return (int)args[1] == EPOLL_CTL_ADD;
}

static bool sleeps(const long *args)
{
	return (int)args[3];
}

static bool is_for_module(const long *args)
{
	return args[1] != SIOCOUTQ;
}

static bool is_membarrier(const long *args)
{
	return args[0] == SYS_membarrier;
}

static bool is_futex_wait(const long *args)
{
	return args[0] == SYS_futex && (int)args[2] != FUTEX_WAKE_PRIVATE;
}

static void read_less(long *args)
{
	args[2] = args[2] < SHORT_READ ? args[2] : SHORT_READ;
}

static void write_less(long *args)
{
	args[2] = SHORT_WRITE;
}

/* With no descriptor free, the kernel gives the bytes and MSG_CTRUNC. So it does with no room. */
static void take_no_descriptor(long *args)
{
	((struct msghdr *)args[1])->msg_controllen = 0;
}

static void cut(long *args)
{
	shutdown((int)args[0], SHUT_RDWR);
}

const struct fault faults[] = {
	{ "aligned_alloc", ENOMEM, .flags = SHORTAGE },
	{ "asprintf", ENOMEM, .flags = SHORTAGE },
	{ "calloc", ENOMEM, .flags = SHORTAGE },
	{ "malloc", ENOMEM, .flags = SHORTAGE },
	{ "realloc", ENOMEM, .flags = SHORTAGE },
	{ "reallocarray", ENOMEM, .flags = SHORTAGE },
	{ "setenv", ENOMEM, .flags = SHORTAGE },
	{ "strdup", ENOMEM, .flags = SHORTAGE },
	{ "tsearch", ENOMEM, .flags = SHORTAGE },

	{ "fallocate", EOPNOTSUPP, .flags = HARMLESS },
	{ "ftruncate", .error = EFBIG },
	{ "madvise", EAGAIN, .flags = HARMLESS },
	{ "memfd_create", EMFILE, .flags = SHORTAGE },
	{ "memfd_create", ENOMEM, .flags = SHORTAGE },
	{ "mmap", ENOMEM, .flags = SHORTAGE },
	{ "mremap", ENOMEM, .flags = SHORTAGE },
	{ "process_vm_readv", EPERM, .flags = HARMLESS },
	{ "process_vm_readv", ENOMEM, .flags = SHORTAGE },
	{ "process_vm_writev", EPERM, .flags = HARMLESS },
	{ "process_vm_writev", ENOMEM, .flags = SHORTAGE },

	{ "access", ENOMEM, .flags = SHORTAGE },
	{ "dlopen", .error = ELIBACC },
	{ "getrandom", ENOSYS, .applies = has_no_endpoint },
	{ "glob", ENOMEM, .flags = SHORTAGE },
	{ "ioctl", ENOMEM, SHORTAGE, .applies = is_for_module },
	{ "open", EMFILE, .flags = SHORTAGE },
	{ "open", ENOMEM, .flags = SHORTAGE },
	{ "read", ENOMEM, SHORTAGE, .applies = on_file },
	{ "stat", ENOMEM, .flags = SHORTAGE },

	{ "epoll_create1", EMFILE, .flags = SHORTAGE },
	{ "epoll_ctl", ENOMEM, SHORTAGE, .applies = adds },
	{ "epoll_ctl", ENOSPC, .applies = adds },
	{ "epoll_wait", EINTR, HARMLESS, .applies = sleeps },
	{ "eventfd", EMFILE, .flags = SHORTAGE },
	{ "nanosleep", EINTR, .flags = HARMLESS },
	{ "poll", EINTR, .flags = HARMLESS },
	{ "ppoll", EINTR, .flags = HARMLESS },
	{ "pthread_create", .error = EAGAIN },
	{ "pthread_setname_np", EMFILE, .flags = HARMLESS },
	{ "syscall", EINTR, HARMLESS, .applies = is_futex_wait },
	{ "syscall", EPERM, HARMLESS, .applies = is_membarrier },
	{ "timerfd_create", EMFILE, .flags = SHORTAGE },

	{ "accept4", ECONNABORTED, HARMLESS, .applies = on_tcp },
	{ "accept4", EMFILE, .flags = SHORTAGE },
	{ "accept4", ENOMEM, .flags = SHORTAGE },
	{ "bind", .error = EADDRINUSE },
	{ "connect", EADDRNOTAVAIL, .applies = on_tcp },
	{ "connect", EAGAIN, HARMLESS, .applies = on_unix },
	{ "connect", ENOMEM, .flags = SHORTAGE },
	{ "listen", EADDRINUSE, .applies = on_tcp },
	{ "recv", ECONNRESET, 0, may_be_cut, .twist = cut },
	{ "recv", EINTR, HARMLESS, .applies = blocks },
	{ "recv", 0, HARMLESS | MADE, on_stream, read_less, "a short read" },
	{ "recvmsg", ECONNRESET, 0, may_be_cut, .twist = cut },
	{ "recvmsg", EMFILE, SHORTAGE | MADE, has_control, take_no_descriptor, "MSG_CTRUNC" },
	{ "recvmsg", ENOMEM, .flags = SHORTAGE },
	{ "send", EAGAIN, HARMLESS, .applies = may_be_full },
	{ "send", ECONNRESET, 0, may_be_cut, .twist = cut },
	{ "send", EINTR, HARMLESS, .applies = blocks },
	{ "send", ENOMEM, .flags = SHORTAGE },
	{ "send", 0, HARMLESS | MADE, is_long_write, write_less, "a short write" },
	{ "sendmsg", EAGAIN, .flags = HARMLESS },
	{ "sendmsg", ECONNRESET, 0, may_be_cut, .twist = cut },
	{ "sendmsg", ENOMEM, .flags = SHORTAGE },
	{ "sendmsg", ETOOMANYREFS, HARMLESS | SHORTAGE, .applies = has_control },
	{ "setsockopt", .error = ENOPROTOOPT },
	{ "socket", EMFILE, .flags = SHORTAGE },
	{ "socket", ENOMEM, .flags = SHORTAGE },

	/* The library reports each of libnl's errors so. */
	{ "nl_connect", .error = EIO },
	{ "nl_socket_alloc", .error = EIO },
	{ "rtnl_addr_alloc_cache", .error = EIO },
	{ "rtnl_link_alloc_cache", .error = EIO },
	{ "rtnl_route_alloc_cache", .error = EIO },
	{ 0 },
};

static const char infallible[] =
	/* The compiler's, the loader's and the sanitizers'. */
	"_ITM_* __*san_* __sanitizer_* __cxa_finalize __errno_location __getauxval __gmon_start__ "
	"__stack_chk_* __tls_get_addr "
	/* Variables. */
	"__environ __progname environ in6addr_any program_invocation_short_name "
	/* They only compute. qsort() does without the memory that it asks for. */
	"__xpg_basename basename bcmp fnmatch getenv inet_ntop inet_pton memchr memcmp memcpy "
	"memmove mempcpy memset nettle_* qsort sigfillset snprintf stpcpy strcasecmp strcasestr strchr "
	"strchrnul strcmp strcpy strcspn strerror strlen strncasecmp strncmp strncpy strnlen "
	"strsep strspn tdelete tdestroy tfind vsnprintf "
	"nl_*_free nl_*_get_* nl_cache_nitems nl_geterror rtnl_*_get rtnl_*_get_* rtnl_link_put "
	"rtnl_route_nexthop_n "
	/* They fail only for a wrong argument. */
	"clock_gettime close dladdr dlerror dlsym eventfd_write fcntl fcntl64 free fstat geteuid "
	"getpagesize getpid getrlimit getrusage getsockname getsockopt globfree munmap "
	"pthread_join pthread_mutex_* pthread_sigmask sched_yield shutdown sysconf timerfd_settime "
	/* Left alone, like all that those libraries call. */
	"fi_* ucp_* ucs_* "
	/* Only the default log hook calls the first, and only constructors the second. */
	"dprintf __register_atfork ";

bool is_among(const char *patterns, const char *name)
{
	for (const char *at = patterns; *at; at = strchr(at, ' ') + 1)
		if (!fnmatch(strndupa(at, strcspn(at, " ")), name, 0))
			return true;
	return false;
}

bool cannot_fail(const char *call)
{
	return is_among(infallible, call) || is_among(subject.infallible ?: "", call);
}
