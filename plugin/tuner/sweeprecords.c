/* The records go to stderr, because NCCL's log may be filtered or sent to a file. Each is printed by one call, so that
 * the records of two threads cannot mix. */
#include <inttypes.h>
#include <stdio.h>

#include "log.h"
#include "sweeprecords.h"

/* The format of a record, with record.Marker and record.Version. */
#define RECORD(event, fields) LOG_PREFIX "record {\"v\":1,\"event\":\"" event "\"," fields "}\n"

/* Go composes this one, because it holds text that needs escaping. */
void recordInit(const char *line) { fputs(line, stderr); }

void recordApplied(uint32_t line, uint32_t offered, uint32_t optIn, ptrdiff_t cheapest) {
  char optInField[32] = "";
  if (optIn) snprintf(optInField, sizeof optInField, ",\"opt_in\":%" PRIu32, optIn);
  fprintf(stderr, RECORD("applied", "\"line\":%" PRIu32 ",\"offered\":%" PRIu32 "%s,\"cheapest\":%td"), line, offered,
          optInField, cheapest);
}

void recordPassedOver(uint32_t line) { fprintf(stderr, RECORD("passed-over", "\"line\":%" PRIu32), line); }
