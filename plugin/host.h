/* What keeps the Go runtime, and our threads, from disturbing the process that loaded them. */
#ifndef HOST_H
#define HOST_H

#include <pthread.h>
#include <stdbool.h>

bool hostIsForkedChild(void);

/* Starts a thread that takes none of the host's signals, and returns 0 or an errno. */
int hostStartThread(pthread_t *thread, void *(*run)(void *), void *argument);

/* Runs one of the functions that entry.go exports, and returns its NCCL result. There is no other way into Go. */
int hostRunInGo(int (*entry)(void *), void *argument);

void hostRestoreFileLimit(void);

#endif
