#include "variant.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "profiler.h"
#include "tuner.h"

jobVariant variant;

static bool isSet(const char *name) { return getenv(name) != NULL; }

static long numberIn(const char *name, long otherwise) { return isSet(name) ? atol(getenv(name)) : otherwise; }

static int cellIn(const char *name) {
  if (!isSet(name) || !*getenv(name)) return none;
  for (int cell = 0; cell < numCells; cell++) {
    char text[32];
    snprintf(text, sizeof text, "%s/%s", algorithmNames[cell / abiNumProtocols], protocolNames[cell % abiNumProtocols]);
    if (strcmp(text, getenv(name)) == 0) return cell;
  }
  errx(2, "%s names no cell", name);
}

void variantRead(void) {
  variant = (jobVariant){
      .steps = numberIn("STANDIN_STEPS", none),
      .paceMicros = numberIn("STANDIN_PACE_MICROS", 600),
      .clockRate = numberIn("STANDIN_CLOCK_RATE", 1),
      .seed = numberIn("STANDIN_SEED", 1) ^ profilerSeedOfLaunch(),
      .release = profilerPlayedRelease(),
      .maxCtas = numberIn("NCCL_MAX_CTAS", 0),
      .crashCell = cellIn("STANDIN_CRASH_IN"),
      .hangCell = cellIn("STANDIN_HANG_IN"),
      .fatalCell = cellIn("STANDIN_DIE_AT"),
      .optInCell = cellIn("STANDIN_OPT_IN"),
      .nestingRank = numberIn("STANDIN_NESTING_RANK", none),
      .uncountedRank = numberIn("STANDIN_UNCOUNTED_RANK", none),
      .bareRank = numberIn("STANDIN_BARE_RANK", none),
      .unmountedRank = numberIn("STANDIN_UNMOUNTED_RANK", none),
      .slowRank = numberIn("STANDIN_SLOW_RANK", none),
      .eventsStopAt = numberIn("STANDIN_EVENTS_STOP_AT", none),
      .gradientMiB = numberIn("STANDIN_GRADIENT_MIB", 32),
      .ungroupedRank = numberIn("STANDIN_UNGROUPED_RANK", none),
      .ungroupedFrom = numberIn("STANDIN_UNGROUPED_FROM", 0),
      .noGain = isSet("STANDIN_NO_GAIN"),
      .broadcasts = isSet("STANDIN_BROADCASTS"),
      .graph = isSet("STANDIN_GRAPH"),
      .randomCalls = isSet("STANDIN_RANDOM_CALLS"),
      .varyingSizes = isSet("STANDIN_VARYING_SIZES"),
      .fp8 = isSet("STANDIN_FP8"),
      .sharedId = isSet("STANDIN_SHARED_ID"),
      .noDriver = isSet("STANDIN_NO_DRIVER"),
      .staleTimes = isSet("STANDIN_STALE_TIMES"),
  };
}
