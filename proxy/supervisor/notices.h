/* Tells a sandbox's user something, through the launcher that has their terminal. */
#pragma once

void notice_leave(const char *sandbox, const char *text);
