//go:build integration

package deploy

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/toolyard/toolyard/internal/acceptance/binarytest"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/testkit"
)

func run(t *testing.T, program string, args ...string) (string, error) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Fatalf("%v; .ci/install installs it", err)
	}
	output, err := exec.Command(program, args...).CombinedOutput()
	return string(output), err
}

type manifest struct {
	Kind string
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct{ Containers []struct{ Args []string } }
		}
	}
}

// start runs a container's command here, on loopback, with its mounts under a temporary folder.
func start(t *testing.T, binaries string, command []string, files map[string]string) {
	root := t.TempDir()
	for _, secrets := range []string{"/run/secrets/", "/run/secrets/toolyard/"} {
		apptest.WriteFile(t, root+secrets+"tokens", "gateway the-token\n")
		apptest.WriteFile(t, root+secrets+"gateway-token", "the-token\n")
		apptest.WriteFile(t, root+secrets+"keys", strings.Repeat("k", 64))
	}
	for name, content := range files {
		apptest.WriteFile(t, root+"/etc/toolyard/"+name, content)
	}
	tools := apptest.Start(t)
	var flags []string
	for _, flag := range command[2:] {
		switch name, _, _ := strings.Cut(flag, "="); name {
		case "--listen", "--http-listen":
			flag = name + "=127.0.0.1:0"
		case "--tools":
			flag = name + "=" + tools.Addr
		}
		flags = append(flags, strings.Replace(flag, "=/", "="+root+"/", 1))
	}
	binarytest.Serve(t, filepath.Join(binaries, command[0]), nil, flags...).Dial(t)
}

func TestManifests(t *testing.T) {
	binaries, err := binarytest.Build()
	defer os.RemoveAll(binaries)
	if err != nil {
		t.Fatal(err)
	}
	helm := func(verb, values string) (string, error) {
		return run(t, "helm", verb, folder+"helm/toolyard", "--kube-version=1.31.0", "--set", "image=i,authSecret=a,"+values)
	}
	for values, want := range map[string]string{
		"gateway.enabled=false,server.config.owners=me": "ConfigMap Deployment NetworkPolicy PersistentVolumeClaim PodDisruptionBudget Service",
		"storeSecret=s,server.replicas=3,istio.enabled=true,networkPolicy.enabled=false,server.workspace.existingClaim=w," +
			"server.config.retention=24h,server.settings.permissions.deny[0]=Bash": "ConfigMap Deployment DestinationRule PodDisruptionBudget Service VirtualService",
	} {
		if output, err := helm("lint", values); err != nil {
			t.Fatal(output)
		}
		output, err := helm("template", values)
		var kinds []string
		var configs []map[string]string
		for dec := yaml.NewDecoder(strings.NewReader(output)); err == nil; {
			var m manifest
			if err = dec.Decode(&m); m.Kind == "ConfigMap" {
				configs = append(configs, m.Data)
			} else if m.Kind == "Deployment" {
				start(t, binaries, m.Spec.Template.Spec.Containers[0].Args, configs[0])
				configs = configs[1:]
			}
			kinds = append(kinds, m.Kind)
		}
		if got := strings.TrimSpace(strings.Join(slices.Compact(slices.Sorted(slices.Values(kinds))), " ")); !errors.Is(err, io.EOF) || got != want {
			t.Errorf("%s gave %s (%v), want %s", values, got, err, want)
		}
	}
	if output, err := helm("template", "server.replicas=2"); err == nil || !strings.Contains(output, "needs PostgreSQL") {
		t.Errorf("replicas on SQLite gave %s", output)
	}

	t.Setenv("POSTGRES_PASSWORD", "p")
	output, err := run(t, "docker-compose", "-f", folder+"compose.yaml", "config")
	var compose struct {
		Services map[string]struct{ Command []string }
	}
	if err = errors.Join(err, yaml.Unmarshal([]byte(output), &compose)); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	start(t, binaries, compose.Services["server"].Command, nil)
	start(t, binaries, compose.Services["gateway"].Command, nil)
}

func TestTheImageIsBuiltFromEveryPackageThatItNeeds(t *testing.T) {
	const module = "github.com/toolyard/toolyard/"
	lines := strings.Fields(string(testkit.Must(os.ReadFile("../../../.dockerignore"))))
	for name := range strings.FieldsSeq(testkit.Must(run(t, "go", "list", "-deps", module+"cmd/..."))) {
		folder, ours := strings.CutPrefix(name, module)
		if ours && !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix("!"+folder+"/", line+"/") }) {
			t.Errorf(".dockerignore leaves out %s", folder)
		}
	}
}
