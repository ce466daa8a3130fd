/* Lets `protect NAME HOST` inherit the places where the catalogue says that host reads a key. */
#pragma once

#include "config/edit.h"

/* Adds the places of `hosts` to a credential of the edited config, and says so in `notes`. */
MUST_CHECK bool inherit_places(struct config_edit *edit, const char *name, strv hosts,
                               struct strvec *notes, struct error *error);
