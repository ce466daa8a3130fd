/* The inside of a body's reader: body_fields.c chooses the syntax and reads forms, and body_json.c
 * and body_multipart.c read the others.
 *
 * A body may have many megabytes, so reading it is a series of steps, each of which goes through a
 * few KiB and names the next. A step that has not got to the end of its part stays the next one. */
#pragma once

#include "proxy/http/body_fields.h"

#define STEP_SIZE (4 * KIB)

typedef enum body_reading body_step(struct body_reader *reader);

struct body_reader {
    struct bytes content_type, body, rest;
    body_step *step, *after_field;
    body_visitor *visit;
    void *owner;
    bool is_in_doubt; /* so every field is ambiguous */

    /* A field is first found, with its name and value as they are written, and then decoded. */
    struct body_field field;
    struct bytes encoded_name, encoded_value;
    struct buf name, value;
    const char *mark; /* where the part that is being read began */

    bool after_semicolon;         /* in a form */
    bool has_members, is_in_text; /* in JSON */
    size_t depth;
    struct buf delimiter; /* of parts */
};

static inline enum body_reading go_to(struct body_reader *reader, body_step *step)
{
    reader->step = step;
    reader->mark = reader->rest.ptr;
    return BODY_UNFINISHED;
}

/* What has been consumed since go_to(). */
static inline struct bytes since_mark(const struct body_reader *reader)
{
    return bytes_at(reader->mark, (size_t)(reader->rest.ptr - reader->mark));
}

/* Consumes a step's worth of such bytes. True if no more of them follow. */
static inline bool skip_all(struct body_reader *reader, bool (*belongs)(int))
{
    struct bytes some = bytes_first(reader->rest, STEP_SIZE);
    return bytes_take(&reader->rest, bytes_take_while(&some, belongs).len).len < STEP_SIZE;
}

/* Has the field decoded and visited, and then goes to `next`. */
enum body_reading body_found_field(struct body_reader *reader, body_step *next);

body_step body_read_form;
body_step body_read_object; /* from just inside the opening brace */
body_step body_read_multipart;

/* Decodes a step's worth of a string's inside. */
void body_unescape_json(struct bytes *text, struct buf *out);

enum presence { ABSENT, PRESENT, DISPUTED };

/* Finds a parameter, as in `; name="value"`. Servers disagree on one that is written twice, with an
 * escape, or in the extended form. */
enum presence body_find_parameter(struct bytes header, const char *wanted, struct bytes *out);
