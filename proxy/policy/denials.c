#include "proxy/policy/denials.h"

#include <stdio.h>

#include "base/folder.h"
#include "proxy/policy/scope.h"

struct denial {
    const struct allowance *entry;
    struct denial *next;
};

void denials_add(struct denials *denials, const struct allowance *entry, struct arena *arena)
{
    struct denial *denial = ARENA_NEW(arena, struct denial, 1);
    struct denial *first = table_get(&denials->by_pattern, bytes_of(entry->host.name));
    *denial = (struct denial){entry, first ? first->next : NULL};
    if (first)
        first->next = denial;
    else
        table_add(&denials->by_pattern, bytes_of(entry->host.name), denial);
}

/* An entry without a port is for every port. A tunnel could carry any request. */
static bool covers(const struct allowance *entry, uint16_t port, const struct head *request)
{
    if (entry->host.port && entry->host.port != port)
        return false;
    if (!request)
        return !entry->scope.methods && !entry->scope.paths;
    return bytes_is(request->method, "CONNECT") || scope_may_cover(&entry->scope, request);
}

static const struct allowance *find(const struct denials *denials, const char *pattern,
                                    uint16_t port, const struct head *request)
{
    const struct denial *denial = table_get(&denials->by_pattern, bytes_of(pattern));
    while (denial && !covers(denial->entry, port, request))
        denial = denial->next;
    return denial ? denial->entry : NULL;
}

bool denials_admit(const struct denials *denials, const struct host *host,
                   const struct head *request, struct refusal *refusal)
{
    if (denials->by_pattern.count == 0)
        return true;

    const struct allowance *entry = find(denials, host->name, host->port, request);
    for (struct bytes parent = bytes_of(host->name); !entry && parent.len;) {
        char wildcard[HOST_MAX + sizeof "*."];
        bytes_cut(&parent, '.');
        snprintf(wildcard, sizeof wildcard, "*%s%.*s", parent.len ? "." : "", BYTES_ARG(parent));
        entry = find(denials, wildcard, host->port, request);
    }
    return !entry || refuse(refusal, REFUSAL_HOST_DENIED,
                            "%s%s is denied by the entry for %s at %s:%u. Only removing that entry "
                            "opens it.",
                            entry->scope.methods || entry->scope.paths ? "This request to " : "",
                            host_format_short(host).text, entry->host.name, path_name(entry->file),
                            entry->line);
}
