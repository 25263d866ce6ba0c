#include "script.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#include "tuner.h"

jobScript script = {.numStages = 1, .lowestScale = 1, .highestScale = 1, .growingSteps = 1, .growth = 1};

static int commNamed(const char *name) {
  for (int comm = 0; comm < script.numComms; comm++) {
    if (strcmp(script.comms[comm].name, name) == 0) return comm;
  }
  errx(2, "no communicator is named %s", name);
}

static int indexIn(const char *const *names, int count, const char *name) {
  for (int index = 0; index < count; index++) {
    if (strcmp(names[index], name) == 0) return index;
  }
  errx(2, "%s means nothing here", name);
}

static int collectiveNamed(const char *name) {
  return strcmp(name, "send") == 0 ? transfer : indexIn(collectiveNames, abiNumCollectives, name);
}

static bool readComm(const char *line) {
  __auto_type comm = &script.comms[script.numComms];
  comm->stride = 1;
  if (sscanf(line, " comm %31s %d %d %d", comm->name, &comm->nodes, &comm->ranks, &comm->stride) < 3) return false;
  if (comm->ranks * comm->stride > script.numProcesses) script.numProcesses = comm->ranks * comm->stride;
  return ++script.numComms < mostComms;
}

static bool readBetterCell(const char *line) {
  char comm[nameLength], collective[nameLength], algorithm[nameLength], protocol[nameLength];
  double factor;
  if (sscanf(line, " better %31s %31s %31[^/]/%31s %lf", comm, collective, algorithm, protocol, &factor) != 5) {
    return false;
  }
  int cell = indexIn(algorithmNames, abiNumAlgorithms, algorithm) * abiNumProtocols +
             indexIn(protocolNames, abiNumProtocols, protocol);
  script.betterCells[script.numBetterCells] =
      (betterCell){.comm = commNamed(comm), .collective = collectiveNamed(collective), .cell = cell, .factor = factor};
  return ++script.numBetterCells < mostBetterCells;
}

static bool readSideEffect(const char *line) {
  if (script.numBetterCells == 0) return false;
  betterCell *better = &script.betterCells[script.numBetterCells - 1];
  if (sscanf(line, " owes %lf %d", &better->owedMicros, &better->owedSteps) == 2) {
    return better->owedSteps < longestDebt;
  }
  return sscanf(line, " stalls %lf %lf", &better->stallChance, &better->stallMicros) == 2 ||
         sscanf(line, " heats %lf %lf", &better->heatingSteps, &better->heatShare) == 2 ||
         sscanf(line, " clashes %lf", &better->clashMicros) == 1;
}

static bool readStalls(const char *line) {
  return sscanf(line, " every %d %lf", &script.stallEvery, &script.stallMicros) == 2 ||
         sscanf(line, " loader %d %lf", &script.workers, &script.batchMicros) == 2;
}

static bool readScale(const char *line) {
  return sscanf(line, " varies %lf %lf", &script.lowestScale, &script.highestScale) == 2 ||
         sscanf(line, " grows %lf %lf", &script.growingSteps, &script.growth) == 2;
}

static void closeLatestLoop(void) {
  for (int i = script.numInstructions - 1; i >= 0; i--) {
    instruction *loop = &script.instructions[i];
    if (opensBlock(loop->what) && loop->end == 0) {
      loop->end = script.numInstructions;
      return;
    }
  }
  errx(2, "an end ends nothing");
}

static bool readInstruction(const char *line) {
  instruction next = {0};
  char word[nameLength], comm[nameLength], manner[nameLength];
  int words = sscanf(line, "%31s %31s %zu %lf %31s", word, comm, &next.bytes, &next.micros, manner);
  if (words == 5) {
    next.what = doCall;
    next.collective = collectiveNamed(word);
    next.comm = commNamed(comm);
    next.isOverlapped = strcmp(manner, "overlapped") == 0;
  } else if (sscanf(line, " compute %lf", &next.micros) == 1) {
    next.what = doCompute;
  } else if (sscanf(line, " wait %31s %d", comm, &next.count) >= 1) {
    next.what = doWait;
    next.comm = commNamed(comm);
  } else if (sscanf(line, " repeat %d %d", &next.count, &next.second) >= 1) {
    next.what = doRepeat;
  } else if (sscanf(line, " stage %d", &next.count) == 1 && next.count < mostStages) {
    next.what = doStage;
    if (next.count >= script.numStages) script.numStages = next.count + 1;
  } else if (sscanf(line, " when %d %d", &next.count, &next.second) == 2) {
    next.what = doWhen;
  } else if (sscanf(line, " during %d %d", &next.count, &next.second) == 2) {
    next.what = doDuring;
  } else if (words == 1 && strcmp(word, "end") == 0) {
    next.what = doEnd;
    closeLatestLoop();
  } else {
    return false;
  }
  script.instructions[script.numInstructions] = next;
  return ++script.numInstructions < mostInstructions;
}

void scriptRead(const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) err(2, "%s", path);
  char line[1024];
  while (fgets(line, sizeof line, file)) {
    line[strcspn(line, "#\n")] = '\0';
    bool isRead = line[strspn(line, " ")] == '\0' || readComm(line) || readBetterCell(line) || readSideEffect(line) ||
                  readStalls(line) || readScale(line) || readInstruction(line);
    if (!isRead) errx(2, "%s: cannot read \"%s\"", path, line);
  }
  fclose(file);
}
