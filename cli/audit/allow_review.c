#include "cli/audit/allow_review.h"

#include <stdio.h>

#include "base/json.h"
#include "cli/audit/reader.h"
#include "cli/output/terminal.h"
#include "proxy/policy/policy.h"
#include "proxy/policy/refusal.h"

enum { MOST_HOSTS = 50 };

struct denial {
    struct node node;
    struct host_text host;
    char sandbox[64];
    size_t count;
    bool has_written;
};

struct review {
    struct audit_reader reader;
    struct policy *policy;
    struct denial storage[MOST_HOSTS];
    struct list denials; /* the latest last */
};

static struct denial *denial_for(struct review *review, struct host_text host)
{
    LIST_EACH (struct denial, denial, &review->denials, node)
        if (string_is(denial->host.text, host.text))
            return denial;

    size_t count = review->denials.count;
    struct denial *denial = count < MOST_HOSTS ? &review->storage[count]
                                               : OWNER(review->denials.first, struct denial, node);
    list_remove(&denial->node);
    *denial = (struct denial){.host = host};
    return denial;
}

/* A sandbox chose these names, so only what parses as a host is ever shown. */
static void visit(struct audit_reader *reader, const struct audit_entry *entry)
{
    struct review *review = OWNER(reader, struct review, reader);
    struct host host;
    if (!string_is(entry->code, refusal_name(REFUSAL_HOST_NOT_ALLOWED)) ||
        !host_parse_name(bytes_of(entry->host), &host))
        return;
    host.port = (uint16_t)entry->port;
    if (policy_host_rules(review->policy, &host) ||
        !denials_admit(&review->policy->denials, &host, NULL, &(struct refusal){0}))
        return;

    struct denial *denial = denial_for(review, host_format_short(&host));
    struct bytes sandbox = bytes_of(entry->sandbox);
    list_append(&review->denials, &denial->node);
    denial->count++;
    denial->has_written |= !strv_has(STRV("GET", "HEAD"), bytes_of(entry->method));
    if (!bytes_all(sandbox, is_visible) ||
        !bytes_to_string(sandbox, denial->sandbox, sizeof denial->sandbox))
        denial->sandbox[0] = '\0';
}

static bool ask_about(const struct denial *denial, struct strvec *whole, struct strvec *read_only,
                      bool *quits, struct error *error)
{
    AUTO_BUF answer = {0};
    while (ask("  Allow it? (y)es, (r)ead-only, (n)o, (q)uit [n] ", &answer, error)) {
        int letter = buf_len(&answer) ? to_lower(bytes_peek(buf_view(&answer), 0)) : 'n';
        if (is_one_of(letter, "yr"))
            STRVEC_ADD(letter == 'y' ? whole : read_only, denial->host.text);
        *quits = letter == 'q';
        if (is_one_of(letter, "yrnq"))
            return true;
    }
    return false;
}

static bool go_through(const struct list *denials, struct strvec *whole, struct strvec *read_only,
                       struct error *error)
{
    bool asks = terminal_is_interactive(), quits = false;
    puts(denials->count ? "Denied in the last day, the latest first. Sandboxes chose these names, "
                          "so read each with care.\n"
                        : "No host that is still closed was denied in the last day.");

    for (const struct node *node = denials->last; node && !quits; node = node->previous) {
        const struct denial *denial = OWNER(node, struct denial, node);
        printf("%s: %zu request%s%s, last from %s\n", denial->host.text, denial->count,
               denial->count == 1 ? "" : "s", denial->has_written ? "" : ", reading only",
               denial->sandbox);
        if (!asks)
            printf("  hermes-egress allow %s%s\n", denial->has_written ? "" : "--read-only ",
                   denial->host.text);
        else if (!ask_about(denial, whole, read_only, &quits, error))
            return false;
    }
    return true;
}

static void print_as_json(const struct list *denials)
{
    AUTO_JSON *entries = must(cJSON_CreateArray());
    for (const struct node *node = denials->last; node; node = node->previous) {
        const struct denial *denial = OWNER(node, struct denial, node);
        cJSON *entry = json_append_object(entries);
        json_add_text(entry, "host", denial->host.text);
        json_add_number(entry, "requests", (int64_t)denial->count);
        json_add_flag(entry, "read_only", !denial->has_written);
        json_add_text(entry, "sandbox", denial->sandbox);
    }
    print_json(entries);
}

bool allow_review(bool wants_json, struct strvec *whole, struct strvec *read_only,
                  struct error *error)
{
    struct config *config = config_load(error);
    if (!config)
        return false;

    struct review review = {{clock_wall() - DAYS(1), .visit = visit}, .policy = policy_new(config)};
    policy_seal(review.policy);
    bool is_read = audit_reader_read(&review.reader, error);
    audit_reader_close(&review.reader);
    policy_drop(review.policy);
    if (is_read && wants_json)
        print_as_json(&review.denials);
    return is_read && (wants_json || go_through(&review.denials, whole, read_only, error));
}
