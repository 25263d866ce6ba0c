/* File mappings that cannot kill the host. */
#ifndef MAPGUARD_H
#define MAPGUARD_H

#include <stddef.h>

/* Maps a file for writing, or returns NULL and sets errno. Calls must take turns. */
void *mapguardMap(int fd, size_t bytes);
void mapguardUnmap(void *start, size_t bytes);

#endif
