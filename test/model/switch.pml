/* The protocol by which a running job takes another plan, for the model checker Spin. Its parts are named after the
 * code in plugin/switching (gate.c, outcome.c and listener.c), plugin/switch.go and package control.
 *
 * Every process has a rank of every communicator. Any thread can be held up for any time between two steps, which
 * covers stopped ranks, late files and a killed controller. Each access to a gate is a step of its own, and is
 * sequentially consistent in the code too. What never changes once it is set, as an outcome, is read within another
 * step. The check fails if two ranks run a group under different plans, or if a rank can be left waiting.
 *
 * A call that fails after the stated wait ends its rank, which to the others is a thread that is held up for good.
 *
 * The test sets PROCESSES, COMMS, SWITCHES and ROUNDS, and can define one of the names that begin with FAULT_.
 * Switch 0 stands for the rules that the job started under. */

#define UNNAMED 255 /* in place of a barrier */
#define CLOSED 254  /* beyond every barrier */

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

/* Only the listener touches the folder. It looks until there is an outcome, and aborts when it or NCCL cannot wait. */
inline followToOutcome(number) {
  link(number, abort);
  KNOWN(number) = outcomes[number]
}

inline findBarrier(count) {
  do
  :: next == current[comm] -> break
  :: next != current[comm] && BARRIER(next) > count -> next = OLDER(next)
  :: next != current[comm] && BARRIER(next) <= count ->
     if /* outcomeAwait */
     :: KNOWN(next) == commit -> hasMoved = true; current[comm] = next
     :: KNOWN(next) == abort -> next = OLDER(next)
#ifdef FAULT_GOES_ON_AFTER_ITS_WAIT
     :: KNOWN(next) == 0 -> next = OLDER(next)
#endif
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
  next = 0;
  hasMoved = false
}

/* It launches a group on each communicator in turn, and calls gatePass before it. If NCCL's events stop, it calls
 * gateClose once, and then counts no more. The call fails if another plan is still to come. */
proctype ncclThread(byte process) {
  byte round, comm, next;
  byte current[COMMS];
  bool hasMoved;
end:
  do
  :: atomic { round < ROUNDS && undecided[RANK] == CLOSED -> runGroup() }
#ifdef FAULT_LOOKS_BEFORE_IT_SAYS
  :: atomic { round < ROUNDS && undecided[RANK] != CLOSED -> next = newest[RANK] }
     undecided[RANK] = LAUNCHED_BEFORE(round, comm) + 1;
#else
  :: atomic { round < ROUNDS && undecided[RANK] != CLOSED -> undecided[RANK] = LAUNCHED_BEFORE(round, comm) + 1 }
     next = newest[RANK];
#endif
     atomic { findBarrier(LAUNCHED_BEFORE(round, comm)); runGroup() }
  :: atomic { round < ROUNDS && undecided[RANK] != CLOSED && process == 0 && comm == 0 -> undecided[RANK] = CLOSED }
     next = newest[RANK];
     atomic {
#ifndef FAULT_CLOSES_WITHOUT_LOOKING_AHEAD
       findBarrier(CLOSED);
#endif
       if
       :: hasMoved -> break
       :: else -> runGroup()
       fi
     }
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

proctype listener(byte process) {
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
  :: atomic { !isDeclined && comm == COMMS -> followToOutcome(number); comm = 0; goto end }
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

proctype controller() {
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
    run controller();
    for (process : 0 .. PROCESSES - 1) {
      run listener(process);
      run ncclThread(process)
    }
  }
}
