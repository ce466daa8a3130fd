/* Copies the files of a listing, on several threads. Each is read once more, to note what it holds
 * for the manifest and to search it for protected keys. */
#pragma once

#include "sandbox-glue/copy/listing.h"

/* Fails, before anything is copied, if the disk has too little room. The files that hold a key are
 * not left in the copy, and their paths are added to `with_keys`. */
MUST_CHECK bool transfer_files(const struct copy *copy, struct listing *listing,
                               struct path_set *with_keys, struct error *error);
