// Package profiler is the C that times a job's collectives, and writes its trace.
//
// NCCL's events arrive in events.c, and add to each communicator's trace (commtrace.c). Kernels are timed by CUDA
// events (timerpool.c, timerreader.c), or else by NCCL (channeltimes.c). NCCL's threads only put notes into a queue
// (hookqueue.c). The recorder's threads (recorder.c) turn those into a log (calllog.c), and write it (tracefiles.c).
package profiler

// #cgo CFLAGS: -I${SRCDIR}/.. -I${SRCDIR}/../../nccl_headers -I${SRCDIR}/../../costtable
// #cgo CFLAGS: -I${SRCDIR}/../../internal/job/stats -I${SRCDIR}/../../internal/job/trace
import "C"
