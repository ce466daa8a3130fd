/* The top-level fields of a JSON or form body. Nothing is rewritten: a field's `raw` says where its
 * value stands, so that a swap leaves every other byte alone. */
#pragma once

#include "base/buf.h"

enum body_syntax { SYNTAX_JSON, SYNTAX_FORM, SYNTAX_MULTIPART };

struct body_field {
    enum body_syntax syntax;
    struct bytes name, value; /* decoded */
    struct bytes raw;
    bool is_ambiguous; /* some servers would see it as a part of another field, or as a file */
};

/* Returns false to stop. */
typedef bool body_visitor(void *owner, const struct body_field *field);

enum body_reading { BODY_READ, BODY_STOPPED, BODY_MALFORMED, BODY_UNFINISHED };

/* Whether a body of this Content-Type could be read as fields by a server. */
bool body_may_have_fields(struct bytes content_type);

/* Reads the body in each way that a server might. */
enum body_reading body_visit_fields(struct bytes content_type, struct bytes body,
                                    body_visitor *visit, void *owner);

/* The same, for a caller that has other things to do in between. It borrows the type and the body.
 */
struct body_reader *body_reader_new(struct bytes content_type, struct bytes body,
                                    body_visitor *visit, void *owner);

/* Returns BODY_UNFINISHED if `must_pause` has said so, and only then may be called again. */
enum body_reading body_reader_run(struct body_reader *reader, bool (*must_pause)(void));
void body_reader_free(struct body_reader *reader); /* takes NULL */

/* Also the syntax of a query. Some servers split at semicolons, so this does too. */
enum body_reading form_visit_fields(struct bytes form, body_visitor *visit, void *owner);
