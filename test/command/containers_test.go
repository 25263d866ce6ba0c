package command_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/launch"
	"gotuner/test/harness"
)

var cluster = flag.String("cluster", "", "the `folder` of Apptainer's and Kubernetes' programs")

func newContainerShell(t *testing.T) tuneShell {
	t.Parallel()
	if *cluster == "" {
		t.Skip("make test-containers runs this")
	}
	return newTuneShell(t, "PATH="+os.Getenv("PATH")+":"+*cluster, "HOME="+t.TempDir(), "no_proxy=*")
}

// isolated runs a script that sees no network but its own loopback, and ends all that the script started.
func (s *shell) isolated(script string) result {
	s.t.Helper()
	return s.expect(0, "unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child",
		"bash", "-euc", "ip link set lo up\n"+script)
}

// apptainer makes an image of this machine's /usr, and returns the line that runs the stand-in job in it.
func (s tuneShell) apptainer(flags ...string) string {
	for _, name := range []string{"usr/.keep", "tmp/.keep", "dev/.keep", "proc/.keep", "etc/passwd", "etc/group"} {
		s.write("image/"+name, "")
	}
	for _, name := range []string{"bin", "lib", "lib64"} {
		_ = os.Symlink("usr/"+name, filepath.Join(s.dir, "image", name)) // an earlier call may have made it
	}
	binds := strings.Join([]string{"/usr", filepath.Dir(harness.Library(s.t)), s.dir}, ",")
	job := []string{"image", "sh", "-c", `test -n "$APPTAINER_CONTAINER" && exec "$0"`, s.job}
	return launch.Quote(slices.Concat([]string{"apptainer", "exec", "--no-privs", "--bind", binds}, flags, job))
}

func TestContainersTuneAndDeployInApptainer(t *testing.T) {
	s := newContainerShell(t)
	gotuner := launch.Quote([]string{harness.Built(t, "gotuner")})
	got := decode[tuning](t, s.isolated(gotuner+" tune --out tuned --json --min-gain 3% -- "+s.apptainer()))
	require.Equal(t, "rules", got.Verdict)

	deployed := s.isolated("STANDIN_STEPS=20 " + gotuner + " run tuned -- " + s.apptainer())
	assert.GreaterOrEqual(t, lastStepsGain(t, deployed.out), gradientsGain)

	// The manual's way for a container that inherits no variables.
	clean := s.isolated(gotuner + " run tuned --plugin " + launch.Quote([]string{harness.Library(t)}) +
		" --print >gotuner.env\n" +
		s.apptainer("--containall", "--env-file", "gotuner.env", "--env", "STANDIN_STEPS=20"))
	assert.GreaterOrEqual(t, lastStepsGain(t, clean.out), gradientsGain)
}

// startKubernetes runs an API server without nodes, and defines validate, which takes a manifest.
const startKubernetes = `
openssl genrsa -out accounts.key 2048
echo 'token,admin,1,system:masters' >tokens.csv
etcd --data-dir etcd >etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates --token-auth-file tokens.csv \
  --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  --service-account-issuer test --service-cluster-ip-range 10.0.0.0/24 >apiserver.log 2>&1 &
server=$!
ask() { kubectl --server https://127.0.0.1:6443 --insecure-skip-tls-verify --token token "$@"; }
validate() { ask apply --dry-run=server --filename "$1" 2>&1; }
until ask get namespace default >/dev/null 2>&1; do
  kill -0 $server || { cat etcd.log apiserver.log; exit 1; }
  sleep 1
done
`

func TestContainersManifestsPassAKubernetesAPIServer(t *testing.T) {
	s := newContainerShell(t)
	manifests := strings.Join(blocksWith(t, "run.md", "apiVersion:"), "---\n")
	s.write("manual.yaml", manifests)
	s.write("broken.yaml", strings.ReplaceAll(manifests, "volumes:", "volume:"))

	out := s.isolated(startKubernetes + "validate manual.yaml\necho ======\n! validate broken.yaml").out
	accepted, refused, _ := strings.Cut(out, "======")
	assert.Equal(t, strings.Count(manifests, "apiVersion:"), strings.Count(accepted, "created (server dry run)"),
		accepted)
	assert.NotContains(t, accepted, "Warning")
	assert.Contains(t, refused, fmt.Sprintf("unknown field %q", "spec.template.spec.volume"))
}
