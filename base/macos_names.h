/* What macOS has under another name, or does not declare. The Makefile includes this in every file
 * there. What it lacks altogether is behind base/platform.h. */
#pragma once

extern char **environ;

#define st_atim      st_atimespec
#define st_ctim      st_ctimespec
#define st_mtim      st_mtimespec
#define TCP_KEEPIDLE TCP_KEEPALIVE
#define fdatasync    fsync
