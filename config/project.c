/* A project's hermes-egress.yaml, which can set far less than the config. */
#include "base/encoding.h"
#include "config/schema.h"
#include "config/values.h"

static bool read_port(struct reader *reader, const struct yaml *node, void *target)
{
    size_t port;
    return read_text(reader, node, target) &&
           (value_number(node->text, 1, UINT16_MAX, &port, reader->error) ||
            schema_locate(reader, node));
}

static bool read_ports(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_port, target);
}

static bool read_image(struct reader *reader, const struct yaml *node, void *target)
{
    struct bytes name = bytes_of(node->text);
    return read_text(reader, node, target) &&
           ((is_alnum(bytes_peek(name, 0)) && bytes_all(name, is_visible)) ||
            schema_fail(reader, node, "write an image's name, like python:3"));
}

static void join(struct arena *arena, struct allowances *all, const struct allowances *more)
{
    struct allowance *items = ARENA_NEW(arena, struct allowance, all->count + more->count);
    for (size_t i = 0; i < all->count + more->count; i++)
        items[i] = i < all->count ? all->items[i] : more->items[i - all->count];
    *all = (struct allowances){items, all->count + more->count};
}

/* With aliases, a small file can stand for a huge one. */
static bool fits(const struct yaml *node, size_t *room)
{
    size_t size = 1 + strlen(node->text);
    if (size > *room)
        return false;
    *room -= size;
    YAML_EACH (child, node)
        if (!fits(child, room))
            return false;
    return true;
}

bool config_add_project(struct config *config, struct bytes text, const char *file,
                        struct error *error)
{
    static const struct setting settings[] = {
        {"allow", read_allow, 0},
        {"deny", read_deny, 0},
        {"only", read_texts, offsetof(struct config, project.only)},
        {"image", read_image, offsetof(struct config, project.image)},
        {"budget", read_dollars, offsetof(struct config, project.budget)},
        {"include", read_texts, offsetof(struct config, project.include)},
        {"host_ports", read_ports, offsetof(struct config, project.host_ports)},
        {0},
    };
    AUTO_BUF clean = {0};
    text_normalize(text, &clean);

    /* It borrows the arena, and the credentials that its tunnels must keep clear of. */
    struct config own = {.arena = config->arena, .credentials = config->credentials};
    struct reader reader = {&own, error};
    own.file = own.project.file = arena_copy(&own.arena, bytes_of(file));
    own.text = own.project.text =
        bytes_at(arena_copy(&own.arena, buf_view(&clean)), buf_len(&clean));
    const struct yaml *root = yaml_parse(own.text, file, &own.arena, error);
    bool is_read = root &&
                   (fits(root, &(size_t){LARGEST_PROJECT_FILE}) ||
                    fail_usage(error, "%s is over 64 KiB with its aliases written out", file)) &&
                   schema_map(&reader, root, settings, &own);
    bool is_sound = is_read && check_tunnels(&reader);

    config->arena = own.arena;
    if (is_read)
        join(&config->arena, &config->deny, &own.deny);
    if (is_sound) {
        join(&config->arena, &config->allow, &own.allow);
        config->project = own.project;
    }
    return is_sound;
}
