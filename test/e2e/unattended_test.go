//go:build lab && long

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// forge serves a bare copy of the cluster's repository with git's own HTTP program.
type forge struct {
	URL, dir string
	down     atomic.Bool
}

func newForge(c *drive.Cluster) *forge {
	f := &forge{dir: c.TempDir()}
	c.Git("init", "-q", "--bare", "-b", "main", f.dir)
	c.Git("-C", f.dir, "config", "http.receivepack", "true")
	backend := &cgi.Handler{
		Path: filepath.Join(c.Git("--exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + filepath.Dir(f.dir), "GIT_HTTP_EXPORT_ALL=1"},
	}
	f.URL = "http://" + serve(c, func(w http.ResponseWriter, r *http.Request) {
		// CGI needs the length of a request.
		body, err := io.ReadAll(r.Body)
		if err != nil || f.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.ContentLength = int64(len(body))
		r.TransferEncoding = nil
		backend.ServeHTTP(w, r)
	}) + "/" + filepath.Base(f.dir)
	return f
}

func (f *forge) push(c *drive.Cluster) { c.Git("push", "-q", "--force", f.dir, "main") }

// keepState points Keelson at the forge for both the commits and the state.
func (f *forge) keepState(c *drive.Cluster) {
	_, identity := ageKey(c)
	c.Env = append(c.Env, "KEELSON_REPO="+f.URL, "KEELSON_STATE=git+"+f.URL+"#state", "KEELSON_AGE_IDENTITY="+identity)
}

func TestLongRunnersWithoutDisks(t *testing.T) {
	c := drive.New(t, "a", "w-1", "w-2")
	f := newForge(c)
	f.keepState(c)
	c.Env = append(c.Env, "KEELSON_SECRET_TOKEN=swordfish")
	c.Write("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: word}, stringData: {word: marlin}}")
	c.More = "addons: [secret.yaml]\nhooks: [{name: echo, when: post-join, run: 'echo $TOKEN', env: {TOKEN: " +
		"{fromEnv: KEELSON_SECRET_TOKEN}}}]"
	job := func() *drive.Process {
		home := t.TempDir()
		c.Env = append(c.Env, "HOME="+home, "XDG_CACHE_HOME="+home)
		return c.Start("reconcile", "--once")
	}
	merge := func(message string) {
		c.Commit(message)
		f.push(c)
	}

	c.Put(drive.Plane, "a")
	c.Put(drive.Worker, "w-1")
	merge("create the cluster")
	job().Exits(0)
	c.Whole()

	c.Put(drive.Worker, "w-2")
	merge("add a worker")
	jobs := []*drive.Process{job(), job()}
	slices.SortFunc(jobs, func(a, b *drive.Process) int { return a.Wait() - b.Wait() })
	jobs[0].Exits(0, "w-2: add worker")
	equal(t, "the other job took a step", strings.Contains(jobs[1].Exits(3, "locked").Log(), "w-2"), false)
	c.Whole()

	c.Drop("w-1")
	merge("remove a worker")
	job().Exits(0)
	c.Whole()
	head := c.Git("-C", f.dir, "rev-parse", "state")
	job().Exits(0, "Nothing to do")
	equal(t, "the state branch after an idle pass", c.Git("-C", f.dir, "rev-parse", "state"), head)

	objects := c.Git("-C", f.dir, "rev-list", "--objects", "--no-object-names", "state")
	search := exec.CommandContext(t.Context(), "git", "-C", f.dir, "cat-file", "--batch")
	search.Stdin = strings.NewReader(objects)
	all, err := search.Output()
	c.Must(err)
	contains(t, string(all), `"formatVersion"`, "age-encryption.org")
	encryptionKey := c.On("a", `grep -oE '[A-Za-z0-9+/]{43}=' /etc/kubernetes/encryption.yaml`)
	for _, plain := range []string{"PRIVATE KEY", "AGE-SECRET-KEY", "swordfish", "marlin", encryptionKey} {
		equal(t, "the state branch holds "+plain, bytes.Contains(all, []byte(plain)), false)
	}
}

func TestLongLoopOutlivesTrouble(t *testing.T) {
	c := drive.New(t, "a", "w")
	f := newForge(c)
	signers := filepath.Join(t.TempDir(), "signers")
	public, err := exec.CommandContext(t.Context(), "ssh-keygen", "-y", "-f", c.Lab.SSHKey()).Output()
	c.Must(err)
	c.Must(os.WriteFile(signers, append([]byte("lab@example.com "), public...), 0o600))
	c.Git("config", "gpg.format", "ssh")
	c.Git("config", "user.signingkey", c.Lab.SSHKey())
	c.Git("config", "commit.gpgsign", "true")
	var mu sync.Mutex
	var posts []string
	chat := serve(c, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short one fails the checks below.
		mu.Lock()
		defer mu.Unlock()
		posts = append(posts, string(body))
	})
	posted := func(text string) int {
		mu.Lock()
		defer mu.Unlock()
		return len(slices.DeleteFunc(slices.Clone(posts), func(post string) bool {
			return !strings.Contains(post, text)
		}))
	}
	merge := func(message string) string {
		commit := c.Commit(message)
		f.push(c)
		return commit[:12]
	}
	c.Put(drive.All, "a")
	created := merge("create the cluster")
	loop := c.Start("reconcile", "--repo", f.URL, "--interval", "1s", "--allowed-signers", signers,
		"--notify", "http://"+chat)
	says := func(text string) {
		c.Helper()
		c.Eventually("the loop says "+text, func() error { return has(loop.Output()+loop.Log(), text) })
	}
	says("Applied at commit " + created)
	c.Kubeconfig()

	chapter(t, c, "repair goes on while git is down", func(*testing.T) {
		f.down.Store(true)
		says("503")
		c.On("a", "systemctl stop kube-proxy")
		says("kube-proxy: not running")
		f.down.Store(false)
	})

	chapter(t, c, "a force push", func(*testing.T) {
		says("Applied at commit " + label(c, merge, "first"))
		c.Git("reset", "-q", "--hard", "HEAD~1")
		says("Applied at commit " + label(c, merge, "second"))
		says("force push")
		c.Shows("second", "get", "node", "a", "-o", "jsonpath={.metadata.labels.commit}")
	})

	chapter(t, c, "an unsigned commit", func(*testing.T) {
		c.Git("config", "commit.gpgsign", "false")
		label(c, merge, "unsigned")
		says("refused (signature)")
		c.Shows("second", "get", "node", "a", "-o", "jsonpath={.metadata.labels.commit}")
		c.Git("config", "commit.gpgsign", "true")
		says("Applied at commit " + label(c, merge, "signed"))
	})

	chapter(t, c, "a link that dies mid-command", func(t *testing.T) {
		c.Put(drive.Worker, "w")
		c.More = `hooks: [{name: slow, when: pre-join, run: "[ -e /run/once ] || { touch /run/once; sleep 20; }"}]`
		commit := merge("add a worker")
		c.Eventually("the hook runs", func() error { return has(c.On("w", "ls /run"), "once") })
		c.Each((*lab.Host).CutOff, "w")
		says("w: prepare: failed")
		c.Each((*lab.Host).Reconnect, "w")
		says("Applied at commit " + commit)
		c.Must(c.NodesAre("a", "w"))
		equal(t, "the posts about the unsigned commit", posted("not signed"), 1)
		if posted("503") == 0 || posted(commit) < 2 {
			t.Fatalf("a failure or a completion was not posted: %q", posts)
		}
	})
	loop.Terminate().Exits(0)
}

func label(c *drive.Cluster, merge func(string) string, value string) string {
	c.Hosts["a"] = drive.Entry{Roles: drive.All, More: "labels: {commit: " + value + "}"}
	return merge("label it " + value)
}
