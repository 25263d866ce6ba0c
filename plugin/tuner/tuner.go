// Package tuner is the C that answers NCCL's calls to a tuner.
//
// communicator.c starts and ends a communicator, and decide.c answers each call. observers.c counts and reports the
// answers, and basetuner.c passes a call on to another vendor's tuner.
package tuner

// #cgo CFLAGS: -I${SRCDIR}/.. -I${SRCDIR}/../../nccl_headers -I${SRCDIR}/../../costtable
// #cgo CFLAGS: -I${SRCDIR}/../../internal/job/stats -I${SRCDIR}/../../internal/job/trace
import "C"
