// Package switching is the C by which a running job takes other rules, on all ranks at the same call.
//
// launches.c counts the collectives that a communicator has launched, and checkpoints.c keeps the evidence that its
// ranks agree. listener.c hears of a switch, and puts a barrier at a count into the communicator's gate (gate.c).
// outcome.c learns whether the switch holds. From then on, choice.c answers calls by the switch's plan (plan.h).
package switching

// #cgo CFLAGS: -I${SRCDIR}/.. -I${SRCDIR}/../../nccl_headers -I${SRCDIR}/../../costtable
// #cgo CFLAGS: -I${SRCDIR}/../../internal/job/stats -I${SRCDIR}/../../internal/job/trace
import "C"
