/* The protocol by which a running job takes another plan, for the model checker Spin. Its parts are named after the
 * code in plugin/gate.c, plugin/outcome.c, plugin/steering.c, plugin/switch.go and package steer.
 *
 * Every process has a rank of every communicator. Any thread can be held up for any time between two steps, which
 * covers stopped ranks, late files and a killed command. Each access to a gate is a step of its own, and is
 * sequentially consistent in the code too. What never changes once it is set, as an outcome, is read within another
 * step. The check fails if two ranks run a group under different plans, or if a rank can be left waiting.
 *
 * The test sets PROCESSES, COMMS, SWITCHES and ROUNDS, and can define one of the names that begin with FAULT_.
 * Switch 0 stands for the plan that the job began with. */

#define UNNAMED 255 /* in place of a barrier */

/* The groups of the second communicator have two collectives, so that a barrier can lie inside one. */
#define LAUNCHED_BEFORE(round, comm) ((round) * (comm + 1))

#define RANK (process * COMMS + comm)
#define OF_SWITCH(index, number) ((index) * (SWITCHES + 1) + number)
#define BARRIER(number) barriers[OF_SWITCH(comm, number)]
#define KNOWN(number) known[OF_SWITCH(process, number)]
#define OLDER(number) older[OF_SWITCH(RANK, number)]

mtype = { commit, abort };

/* The shared folder. An outcome is 0 until it is made. */
byte latest;
byte barriers[COMMS * (SWITCHES + 1)];
mtype outcomes[SWITCHES + 1];

/* What each process knows of the outcomes, and the gate of each rank. */
mtype known[PROCESSES * (SWITCHES + 1)];
byte undecided[PROCESSES * COMMS], newest[PROCESSES * COMMS], accepted[PROCESSES * COMMS];
byte older[PROCESSES * COMMS * (SWITCHES + 1)];

/* One more than the switch under which some rank ran a group, or 0. */
byte ranUnder[COMMS * ROUNDS];

inline link(number, wanted) {
  outcomes[number] = (outcomes[number] == 0 -> wanted : outcomes[number])
}

inline outcomeSettle(number) {
  if
  :: KNOWN(number) == 0 ->
#ifndef FAULT_GIVES_UP_WITHOUT_ABORTING
     link(number, abort);
#endif
     KNOWN(number) = (outcomes[number] == commit -> commit : abort)
  :: else
  fi
}

inline findCommittedBarrier() {
  do
  :: next == current[comm] -> break
  :: next != current[comm] && BARRIER(next) > LAUNCHED_BEFORE(round, comm) -> next = OLDER(next)
  :: else ->
     outcomeSettle(next);
     if
     :: KNOWN(next) == commit -> current[comm] = next
     :: else -> next = OLDER(next)
     fi
  od
}

inline runGroup() {
  assert(ranUnder[comm * ROUNDS + round] == 0 || ranUnder[comm * ROUNDS + round] == current[comm] + 1);
#ifdef CLAIMS_THAT_THE_LAST_SWITCH_NEVER_HOLDS
  assert(current[comm] != SWITCHES);
#endif
  ranUnder[comm * ROUNDS + round] = current[comm] + 1;
  comm = (comm + 1) % COMMS;
  round = round + (comm == 0);
  next = 0
}

/* It launches a group on each communicator in turn, and calls gatePass before it. */
proctype ncclThread(byte process) {
  byte round, comm, next;
  byte current[COMMS];
end:
  do
#ifdef FAULT_LOOKS_BEFORE_IT_SAYS
  :: atomic { round < ROUNDS -> next = newest[RANK] }
     undecided[RANK] = LAUNCHED_BEFORE(round, comm) + 1;
#else
  :: atomic { round < ROUNDS -> undecided[RANK] = LAUNCHED_BEFORE(round, comm) + 1 }
     next = newest[RANK];
#endif
     d_step { findCommittedBarrier(); runGroup() }
  od
}

inline putBarrier() {
  OLDER(number) = (KNOWN(newest[RANK]) == abort -> OLDER(newest[RANK]) : newest[RANK]);
  newest[RANK] = number
}

inline acceptIfInTime() {
  isDeclined = undecided[RANK] > BARRIER(number);
  accepted[RANK] = (isDeclined -> accepted[RANK] : number)
}

/* It can miss a switch, and hear of one that is no longer the latest. */
inline hearOfSwitch() {
  number++;
  do
  :: number < latest -> number++
  :: comm = 0; break
  od
}

proctype steeringThread(byte process) {
  byte number, comm;
  bool isDeclined;
end:
  atomic { number < latest -> hearOfSwitch() }
offerSwitch:
  if
  :: atomic { !isDeclined && comm < COMMS && BARRIER(number) == UNNAMED -> comm++; goto offerSwitch }
#ifdef FAULT_CHECKS_BEFORE_IT_OFFERS
  :: atomic { !isDeclined && comm < COMMS && BARRIER(number) != UNNAMED -> acceptIfInTime() }
     atomic { putBarrier(); comm++; goto offerSwitch }
#else
  :: atomic { !isDeclined && comm < COMMS && BARRIER(number) != UNNAMED -> putBarrier() }
     atomic { acceptIfInTime(); comm++; goto offerSwitch }
#endif
  /* outcomeDecline goes by no file. */
  :: atomic { isDeclined -> KNOWN(number) = abort; isDeclined = false }
     atomic { link(number, abort); comm = 0; goto end }
  /* awaitOutcome only looks, which is this step coming late enough, until it loses patience. */
  :: atomic { !isDeclined && comm == COMMS -> outcomeSettle(number); comm = 0; goto end }
  fi
}

/* Barriers are arbitrary, as no forecast has a bearing on safety. A communicator that a switch does not name stands for
 * one that was made meanwhile. */
inline propose() {
  latest++;
  for (comm : 0 .. COMMS - 1) {
    if
    :: select (at : 0 .. LAUNCHED_BEFORE(ROUNDS - 1, comm))
    :: comm > 0 -> at = UNNAMED
    fi;
    BARRIER(latest) = at
  }
  comm = 0;
  at = 0
}

inline commitIfAcceptedByAll() {
  isAccepted = true;
  for (comm : 0 .. COMMS - 1) {
    for (process : 0 .. PROCESSES - 1) {
      isAccepted = isAccepted && (BARRIER(latest) == UNNAMED || accepted[RANK] == latest)
    }
#ifdef FAULT_ASKS_ONLY_ONE_COMMUNICATOR
    break
#endif
  }
  if
  :: isAccepted -> link(latest, commit)
  :: else /* it leaves the switch open, as when it cannot reach the folder */
  fi;
  comm = 0;
  process = 0;
  isAccepted = false
}

proctype command() {
  byte comm, process, at;
  bool isAccepted;
end:
  do
  :: atomic { latest < SWITCHES -> propose() }
     if
     :: d_step { commitIfAcceptedByAll() }
     :: link(latest, abort)
     fi
  od
}

init {
  byte process;
  atomic {
    run command();
    for (process : 0 .. PROCESSES - 1) {
      run steeringThread(process);
      run ncclThread(process)
    }
  }
}
