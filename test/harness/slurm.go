package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	slurmNodes = 4
	// slurmPatience only turns a hang into a failure.
	slurmPatience = 2 * time.Minute
)

// slurmConf takes the cluster's folder, this host's name and the controller's port. Without NoInAddrAny the daemons
// would listen on every interface; with it they listen on the address of the host's name. pmix needs TmpFS.
const slurmConf = `ClusterName=test
SlurmctldHost=%[2]s
SlurmctldPort=%[3]d
AuthInfo=socket=%[1]s/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=%[1]s
SlurmdSpoolDir=%[1]s/%%n
TmpFS=%[1]s/%%n
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/%%n.pid
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
MessageTimeout=60
KillWait=1
PartitionName=p Nodes=ALL Default=YES
`

// A Slurm is a real cluster on this machine. Its nodes are n1 to n4, with 8 CPUs each, and a job takes whole nodes.
type Slurm struct {
	t   testing.TB
	dir string
}

// StartSlurm starts a cluster that lasts until the test ends. Any number of them can run at once.
func StartSlurm(t testing.TB) *Slurm {
	t.Helper()
	SkipIfShort(t, "starts a Slurm cluster")
	if os.Geteuid() != 0 {
		cannotRunHere(t, "Slurm's daemons need root")
	}
	for _, program := range []string{"mungekey", "munged", "slurmctld", "slurmd", "srun"} {
		Need(t, program)
	}
	s := &Slurm{t: t, dir: socketDir(t)}
	s.startMunge()
	nodes := s.configure()
	s.startDaemon("slurmctld", "-D")
	for _, node := range nodes {
		s.startDaemon("slurmd", "-D", "-N", node)
	}
	s.awaitOutput(fmt.Sprint(slurmNodes), "sinfo", "--noheader", "--states=idle", "--format=%D")
	t.Cleanup(s.cancelJobs)
	return s
}

// Env returns the variables that lead srun, salloc, sbatch, scancel and squeue to this cluster.
func (s *Slurm) Env() []string { return []string{"SLURM_CONF=" + s.path("slurm.conf")} }

// AwaitNoJobs returns once the queue is empty, and fails the test if it does not become so.
func (s *Slurm) AwaitNoJobs() {
	s.t.Helper()
	s.awaitOutput("", "squeue", "--noheader")
}

// cancelJobs ends the jobs' processes, which would outlive the daemons.
func (s *Slurm) cancelJobs() {
	s.awaitOutput("", "scancel", "--quiet", "--partition=p")
	s.AwaitNoJobs()
}

func (s *Slurm) path(name string) string { return filepath.Join(s.dir, name) }

// socketDir returns a folder that munged accepts for its socket: one that all may enter, with a short path.
func socketDir(t testing.TB) string {
	dir, err := os.MkdirTemp("/tmp", "slurm") //nolint:usetesting // t.TempDir is private, and may be long
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func (s *Slurm) startMunge() {
	key, socket := s.path("munge.key"), s.path("munge.socket")
	s.awaitOutput("", "mungekey", "--create", "--keyfile", key)
	s.startDaemon("munged", "--foreground", "--force", "--key-file", key, "--socket", socket,
		"--pid-file", s.path("munge.pid"), "--seed-file", s.path("munge.seed"))
	s.awaitOutput("", "munge", "--no-input", "--socket", socket, "--output", os.DevNull)
}

// configure writes slurm.conf, and returns the nodes' names.
func (s *Slurm) configure() (nodes []string) {
	host, err := os.Hostname()
	require.NoError(s.t, err)
	host, _, _ = strings.Cut(host, ".")
	conf := fmt.Sprintf(slurmConf, s.dir, host, reservePort(s.t))
	for i := range slurmNodes {
		node := fmt.Sprint("n", i+1)
		conf += fmt.Sprintf("NodeName=%s NodeHostname=localhost NodeAddr=%s Port=%d CPUs=8\n",
			node, host, reservePort(s.t))
		require.NoError(s.t, os.Mkdir(s.path(node), 0o755))
		nodes = append(nodes, node)
	}
	WriteFile(s.t, s.dir, "slurm.conf", conf)
	return nodes
}

// reservePort binds a free port until the test ends, so that the kernel gives it to nobody else. It does not listen,
// and so a daemon that asks for this very port with SO_REUSEADDR still can.
func reservePort(t testing.TB) int {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, syscall.Close(socket)) })
	require.NoError(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	require.NoError(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	address, err := syscall.Getsockname(socket)
	require.NoError(t, err)
	return address.(*syscall.SockaddrInet4).Port
}

func (s *Slurm) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, Env(s.Env()...)
	return cmd
}

// startDaemon runs a daemon as a child, which ends with the test even if the test's process is killed.
func (s *Slurm) startDaemon(program string, args ...string) {
	log, err := os.OpenFile(s.path("daemons.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	require.NoError(s.t, err)
	defer log.Close()
	daemon := s.command(program, args...)
	daemon.Stdout, daemon.Stderr = log, log
	daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(s.t, daemon.Start())
	s.t.Cleanup(func() {
		_ = daemon.Process.Kill() // it keeps nothing outside the folder
		_ = daemon.Wait()         // reports the kill
	})
}

// awaitOutput repeats a command until it succeeds and prints what is wanted.
func (s *Slurm) awaitOutput(want, program string, args ...string) {
	s.t.Helper()
	deadline := time.Now().Add(slurmPatience)
	for {
		output, err := s.command(program, args...).CombinedOutput()
		if err == nil && strings.TrimSpace(string(output)) == want {
			return
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(s.path("daemons.log")) // absent before the first daemon
			s.t.Fatalf("%s printed %q (error: %v) and not %q. The daemons said:\n%s", program, output, err, want, log)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
