/* The supervisor's side of proxy/ipc/tokenize.h: it replaces keys in a launcher's texts. */
#pragma once

#include "base/error.h"
#include "base/wire.h"

MUST_CHECK bool tokenize_serve(struct wire *request, struct buf *reply, struct error *error);
