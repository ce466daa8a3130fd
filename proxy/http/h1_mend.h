/* Reads the fields of a sloppy HTTP/1.1 response. We write every response anew, so a flaw that
 * leaves the body's framing and coding certain is mended, or its line is dropped. Any other is left
 * for the validator to refuse. Requests never come here. */
#pragma once

#include "proxy/http/h1.h"

/* Reads a block of lines, up to the empty one, into the event's storage. */
MUST_CHECK struct flaw h1_mend_fields(struct bytes block, struct h1_event *event,
                                      struct fields *out);

/* Reduces repeats of Content-Length and Transfer-Encoding that agree to one field. */
void h1_mend_framing(struct head *head, bool allows_body);
