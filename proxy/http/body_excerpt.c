#include "proxy/http/body_excerpt.h"

#include <stdlib.h>

struct body_excerpt {
    struct body_reader *reader;
    enum body_reading reading;
    body_name_filter *is_wanted;
    const void *owner;
    size_t count, most;
    struct kept_field {
        struct body_field field;
        struct buf name, value;
    } kept[];
};

static bool keep_if_wanted(void *owner, const struct body_field *field)
{
    struct body_excerpt *excerpt = owner;
    if (!excerpt->is_wanted(excerpt->owner, field->name))
        return true;
    if (excerpt->count == excerpt->most)
        return false;

    struct kept_field *kept = &excerpt->kept[excerpt->count++];
    buf_add(&kept->name, field->name);
    buf_add(&kept->value, field->value);
    kept->field = *field;
    kept->field.name = buf_view(&kept->name);
    kept->field.value = buf_view(&kept->value);
    return true;
}

struct body_excerpt *body_excerpt_new(struct bytes content_type, struct bytes body, size_t most,
                                      body_name_filter *is_wanted, const void *owner)
{
    struct body_excerpt *excerpt = allocate(sizeof *excerpt + most * sizeof(struct kept_field));
    excerpt->reader = body_reader_new(content_type, body, keep_if_wanted, excerpt);
    excerpt->reading = BODY_UNFINISHED;
    excerpt->is_wanted = is_wanted;
    excerpt->owner = owner;
    excerpt->most = most;
    return excerpt;
}

bool body_excerpt_fill(struct body_excerpt *excerpt, bool (*must_pause)(void))
{
    if (excerpt->reading == BODY_UNFINISHED)
        excerpt->reading = body_reader_run(excerpt->reader, must_pause);
    return excerpt->reading != BODY_UNFINISHED;
}

enum body_reading body_excerpt_visit(const struct body_excerpt *excerpt, body_visitor *visit,
                                     void *owner)
{
    for (size_t i = 0; i < excerpt->count; i++)
        if (!visit(owner, &excerpt->kept[i].field))
            return BODY_STOPPED;
    return excerpt->reading == BODY_READ ? BODY_READ : BODY_MALFORMED;
}

void body_excerpt_free(struct body_excerpt *excerpt)
{
    if (!excerpt)
        return;
    for (size_t i = 0; i < excerpt->count; i++) {
        buf_free(&excerpt->kept[i].name);
        buf_free(&excerpt->kept[i].value);
    }
    body_reader_free(excerpt->reader);
    free(excerpt);
}
