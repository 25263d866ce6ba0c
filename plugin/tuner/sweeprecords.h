/* The records that a sweep reads, one function for each event. internal/job/record defines their format. */
#ifndef SWEEPRECORDS_H
#define SWEEPRECORDS_H

#include <stddef.h>
#include <stdint.h>

void recordInit(const char *line);
void recordApplied(uint32_t line, uint32_t offered, uint32_t optIn, ptrdiff_t cheapest);
void recordPassedOver(uint32_t line);

#endif
