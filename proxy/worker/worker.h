/* A worker process. It parses all that one sandbox, or the shared listener, sends; holds only
 * those keys; opens no files; and gets what it needs from the supervisor. */
#pragma once

int worker_main(void);
