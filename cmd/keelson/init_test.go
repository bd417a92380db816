package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/spec"
)

func startInit(t *testing.T, dir string, args ...string) *dialogue {
	t.Helper()
	return startDialogue(t, dir, append([]string{"init"}, args...)...)
}

func firstFileIn(t *testing.T, dir string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "cluster.yaml"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return string(text)
}

func TestInitAsksAgainAfterEachBadAnswer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := startInit(t, dir)
	for _, turn := range [][2]string{
		{"Name of the cluster [main]: ", "my cluster"},
		{"is not a valid cluster name", "prod"},
		{"Kubernetes version [1.37.3]: ", "1.33"},
		{"has no patch number", ""},
		{"SSH user", "-ops"},
		{"is not a user name", "ops"},
		{"Addresses of the hosts", ""},
		{"a cluster needs a host", "198.51.100.11 198.51.100.11"},
		{"already used by another host", "198.51.100.11, web.example.com db=198.51.100.31:worker"},
		{"Name of 198.51.100.11 [node-1]: ", "web"},
		{"already used by another host", "cp-1"},
		{"Name of web.example.com [web]: ", ""},
		{"Roles of cp-1 [etcd,controlplane,worker]: ", "master"},
		{`"master" is not a role`, "controlplane"},
		{"Roles of web [worker]: ", ""},
		{"no host has the etcd role", "etcd, controlplane"},
		{"Roles of web [worker]: ", ""},
		{"Roles of db [worker]: ", ""},
	} {
		d.answers(turn[0], turn[1]+"\n")
	}
	d.ends(exitDone, "keelson reconcile --once")

	same := t.TempDir()
	startInit(t, same, "--name=prod", "--user=ops", "cp-1=198.51.100.11:etcd,controlplane", "web.example.com",
		"db=198.51.100.31").ends(exitDone, "--once")
	asked, flagged := firstFileIn(t, dir), firstFileIn(t, same)
	if asked != flagged || !strings.Contains(asked, "name: prod") {
		t.Errorf("the answers gave\n%s\nand the same as flags gave\n%s", asked, flagged)
	}
}

func TestInitCanBeLeft(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"Ctrl-C": "\x03", "Ctrl-D": "\x04"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			d := startInit(t, dir, "--name=prod", "--user=ops", "--kubernetes-version=1.34.3")
			d.answers("Addresses of the hosts", key)
			d.ends(exitRefused, "nothing was written")
			if text := firstFileIn(t, dir); text != "" {
				t.Errorf("it wrote\n%s", text)
			}
		})
	}
}

func TestInitReplacesAFileOnlyByAgreement(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := startInit(t, dir, "--name=prod", "--user=ops", "--kubernetes-version=1.34.3")
	d.sees("Addresses of the hosts")
	if err := os.WriteFile(filepath.Join(dir, "cluster.yaml"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	d.answers(": ", "a=198.51.100.11:etcd,controlplane\n")
	d.ends(exitFailed, "file exists")

	d = startInit(t, dir, "198.51.100.11")
	d.answers("Replace it? [no]: ", "perhaps\n")
	d.answers("answer yes or no", "\n")
	d.ends(exitRefused, "nothing was written")
	if text := firstFileIn(t, dir); text != "mine" {
		t.Fatalf("the file became\n%s", text)
	}

	d = startInit(t, dir, "198.51.100.11")
	d.answers("Replace it? [no]: ", "y\n")
	d.ends(exitDone, "--once")
	if text := firstFileIn(t, dir); !strings.Contains(text, "198.51.100.11") {
		t.Errorf("the file became\n%s", text)
	}
}

// FuzzInit checks that whatever is accepted reaches the cluster as it was typed.
func FuzzInit(f *testing.F) {
	f.Add("prod", "ops", "198.51.100.11 w=web.example.com:worker")
	f.Add("null", "~", "no=0x10 1e3")
	f.Add("true", "null", "null=null 010=on")
	f.Add("a\nhosts: []", `DOMAIN\ops$`, "a},{name=b")
	f.Fuzz(func(t *testing.T, name, user, hosts string) {
		file := draft{Name: name, Version: "1.34.3", User: user}
		if file.setHosts(strings.Fields(hosts)) != nil || file.check(true) != nil {
			return
		}
		text, _, _ := file.render()
		cluster, err := spec.Parse("cluster.yaml", text)
		if err != nil || cluster.Name != strings.ToLower(name) || cluster.SSH.User != user ||
			len(cluster.Hosts) != len(file.Hosts) {
			t.Fatalf("%v; got %+v from\n%s", err, cluster, text)
		}
	})
}
