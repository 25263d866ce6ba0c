/* Values that one thread writes and others read, where the order does not matter. */
#ifndef ATOMICS_H
#define ATOMICS_H

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

/* RAISE is for a counter that one thread at a time writes, and ADD for any other. ADD returns the sum. */
#define RAISE(counter, amount) STORE(counter, LOAD(counter) + (amount))
#define ADD(counter, amount) __atomic_add_fetch(&(counter), amount, __ATOMIC_RELAXED)

#endif
