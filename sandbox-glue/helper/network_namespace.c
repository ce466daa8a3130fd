#include "sandbox-glue/helper/network_namespace.h"

#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/link/inside.h"

static bool write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool is_written = fd >= 0 && write(fd, text, strlen(text)) > 0;
    if (fd >= 0)
        close(fd);
    return is_written;
}

static bool map_to_itself(const char *path, unsigned id)
{
    char line[32];
    snprintf(line, sizeof line, "%u %u 1\n", id, id);
    return write_setting(path, line);
}

static bool ask_interface(unsigned long what, struct ifreq *request)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_done = fd >= 0 && ioctl(fd, what, request) == 0;
    if (fd >= 0)
        close(fd);
    return is_done;
}

static bool make(int namespaces)
{
    unsigned user = geteuid(), group = getegid();
    return unshare(namespaces) == 0 &&
           (!(namespaces & CLONE_NEWUSER) || (write_setting("/proc/self/setgroups", "deny") &&
                                              map_to_itself("/proc/self/uid_map", user) &&
                                              map_to_itself("/proc/self/gid_map", group))) &&
           ask_interface(SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
}

/* Ubuntu lets a user namespace be made and then denies all in it, and there is no way back. */
static bool is_permitted(int namespaces)
{
    int status = 1;
    pid_t trial = fork();
    if (trial == 0)
        _exit(!make(namespaces));
    return trial > 0 && waitpid(trial, &status, 0) == trial && status == 0;
}

static bool enter(int namespaces)
{
    if (!is_permitted(namespaces) || !make(namespaces))
        return false;
    write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    return true;
}

static void cover(const char *folder, const char *name, const char *target)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path)
        mount(path, target, NULL, MS_BIND, NULL);
}

/* Root gets a user namespace too, or it could step back out. */
bool network_namespace_enter(const char *folder)
{
    static const char *const stores[] = {DEBIAN_STORE, RED_HAT_STORE, SUSE_STORE};
    /* These look names up on a program's behalf, in the machine's own network. */
    static const char *const resolvers[] = {"/run/nscd/socket", "/var/run/nscd/socket",
                                            "/run/systemd/resolve/io.systemd.Resolve",
                                            "/run/avahi-daemon/socket"};
    if (!enter(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS))
        return false;

    cover(folder, RESOLVER_NAME, "/etc/resolv.conf");
    for (size_t i = 0; i < COUNT(stores); i++)
        cover(folder, BUNDLE_NAME, stores[i]);
    for (size_t i = 0; i < COUNT(resolvers); i++)
        cover("/dev", "null", resolvers[i]);
    return true;
}

bool interface_is_down(const char *name)
{
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    return ask_interface(SIOCGIFFLAGS, &request) && !(request.ifr_flags & IFF_UP);
}

bool network_namespace_is_closed(void)
{
    struct if_nameindex *all = if_nameindex();
    bool is_closed = all;
    for (const struct if_nameindex *each = all; is_closed && each->if_name; each++)
        is_closed = strcmp(each->if_name, "lo") == 0 || interface_is_down(each->if_name);
    if (all)
        if_freenameindex(all);
    return is_closed;
}

/* The launcher that follows makes the user namespace that keeps root in. */
int isolate(char **argv)
{
    if (!enter(CLONE_NEWNET | (geteuid() == 0 && is_permitted(CLONE_NEWNET) ? 0 : CLONE_NEWUSER)))
        return EXIT_LAUNCH_FAILED;
    return argv[0] ? execute(argv) : 0;
}
