/* A script is one optimizer step. Times are in microseconds, under NCCL's choice, and # begins a comment.
 *
 *   comm NAME NODES RANKS [STRIDE]         a communicator, of every STRIDEth process; the widest sets their number
 *   compute TIME
 *   COLLECTIVE COMM BYTES TIME exposed     a call that computation waits for; `send` stands for all transfers
 *   COLLECTIVE COMM BYTES TIME overlapped  one that runs beside it, and takes one of 132 SMs for each channel
 *   wait COMM [K]                          computation waits for all but the latest K calls
 *   repeat N [M] ... end                   N times, or a random number from N to M
 *   stage N ... end                        for the Nth part of the processes only; the stages' times add up
 *   when PERIOD PHASE ... end              only in the steps whose number leaves PHASE when divided by PERIOD
 *   during FIRST LAST ... end              only in those steps; the first has the number 0
 *   varies LOW HIGH                        each step's sizes and times are multiplied by a random number between those
 *   grows STEPS FACTOR                     they grow steadily to FACTOR times their own, within so many steps
 *   every STEPS TIME                       a stall
 *   loader WORKERS TIME                    a batch is ready every TIME, in bursts of one from each worker
 *   better COMM COLLECTIVE CELL FACTOR     that cell takes FACTOR of the time
 *
 * These say what else the `better` before them does to a step in which it runs:
 *
 *   stalls CHANCE TIME
 *   heats STEPS SHARE                      all work gets slower by SHARE, with that time constant
 *   owes TIME STEPS                        a cost that lands so many steps later
 *   clashes TIME                           if the first `better` runs too */
#ifndef STANDIN_SCRIPT_H
#define STANDIN_SCRIPT_H

#include <stdbool.h>
#include <stddef.h>

enum { mostComms = 8, mostInstructions = 1 << 15, mostBetterCells = 16, mostStages = 4 };
enum { longestDebt = 256, nameLength = 32 };
enum { transfer = -1 }; /* in place of a collective */

typedef enum { doCompute, doCall, doWait, doRepeat, doStage, doWhen, doDuring, doEnd } operation;

static inline bool opensBlock(operation what) { return what >= doRepeat && what < doEnd; }

typedef struct {
  operation what;
  int comm, collective;
  size_t bytes;
  double micros;
  bool isOverlapped;
  int count, second; /* the numbers of any other instruction */
  int end;           /* the index of the `end` that closes it */
} instruction;

typedef struct {
  int comm, collective, cell;
  double factor;
  double stallChance, stallMicros, heatingSteps, heatShare, owedMicros, clashMicros;
  int owedSteps;
} betterCell;

typedef struct {
  int numComms, numInstructions, numBetterCells, numStages, numProcesses;
  struct {
    char name[nameLength];
    int nodes, ranks, stride;
  } comms[mostComms];
  instruction instructions[mostInstructions];
  betterCell betterCells[mostBetterCells];
  int stallEvery, workers;
  double stallMicros, batchMicros, lowestScale, highestScale, growingSteps, growth;
} jobScript;

extern jobScript script;

/* Ends the process if the file is no script. */
void scriptRead(const char *path);

#endif
