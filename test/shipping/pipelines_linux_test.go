//go:build lab

package shipping

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/internal/expect"
)

// githubStep returns the script of a step.
func githubStep(t *testing.T, job, name string) string {
	type step struct{ Name, Run string }
	var workflow struct {
		Jobs map[string]struct{ Steps []step }
	}
	expect.OK(t, yaml.Unmarshal([]byte(shipped(t, "examples/ci/github.yml")), &workflow))
	steps := workflow.Jobs[job].Steps
	i := slices.IndexFunc(steps, func(s step) bool { return s.Name == name })
	if i < 0 {
		t.Fatalf("the job %s has no step %s", job, name)
	}
	return steps[i].Run
}

// gitlabJob returns the scripts of a job.
func gitlabJob(t *testing.T, name string) string {
	var pipeline map[string]struct {
		Before []string `yaml:"before_script"`
		Script []string
	}
	expect.OK(t, yaml.Unmarshal([]byte(shipped(t, "examples/ci/gitlab.yml")), &pipeline))
	lines := slices.Concat(pipeline[name].Before, pipeline[name].Script)
	if len(lines) == 0 {
		t.Fatalf("%s has no script", name)
	}
	return strings.Join(lines, "\n")
}

func TestThePipelinesPassTheirLinters(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("workflow.yml", shipped(t, "examples/ci/github.yml"))
	u.write("gitlab.sh", gitlabJob(t, "default")+gitlabJob(t, "plan")+gitlabJob(t, "apply"))
	u.run("actionlint -shellcheck shellcheck workflow.yml; shellcheck --shell=bash gitlab.sh")
}

func TestThePlanJobsBlockOnlyWhatCannotBeApplied(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	notes := make(chan string, 10)
	gitlab := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		notes <- fmt.Sprintln(r.Method, r.URL.Path, r.Header.Get("Private-Token"), r.FormValue("body"))
	}))
	defer gitlab.Close()
	u.env = append(u.env, "RUNNER_TEMP="+u.home, "GITHUB_STEP_SUMMARY="+u.path("summary"),
		"CI_MERGE_REQUEST_DIFF_BASE_SHA="+strings.TrimSpace(u.run("git -C infra rev-parse main")),
		"CI_API_V4_URL="+gitlab.URL, "CI_MERGE_REQUEST_PROJECT_ID=7", "CI_MERGE_REQUEST_IID=9", "COMMENT_TOKEN=token")
	for _, change := range []struct {
		edit, verdict string
		status        int
	}{
		{"/w-3/d", "1 to remove.**", 0},
		{"/w-[23]/d", "**Needs approval.**", 0},
		{"s/1.34.3/1.32.0/", "**Refused.**", 3},
		{"s/hosts/hots/", "**Cannot go on.**", 2},
	} {
		u.run(": > summary; cd infra; git checkout -q --detach main; sed -i '" + change.edit +
			"' cluster.yaml; git commit -qam Change")
		u.exits(change.status, "cd infra\n"+githubStep(t, "plan", "Plan"))
		comment := u.run("cat summary", change.verdict)
		u.exits(change.status, "cd infra\n"+gitlabJob(t, "plan"), change.verdict)
		if len(notes) != 1 {
			t.Fatalf("%d notes were posted for\n%s", len(notes), comment)
		}
		note := <-notes
		if !strings.HasPrefix(note, "POST /projects/7/merge_requests/9/notes token <!--") ||
			!strings.Contains(note, change.verdict) {
			t.Errorf("GitLab got %s", note)
		}
	}
}

// The hosts hang up, so each job ends at the guard that a first pass meets, having taken the lock and kept a record.
func TestTheApplyJobsKeepTheirStateInTheRepository(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"github": `export SSH_KEY=$(cat key) AGE_IDENTITY=$(cat identity) KNOWN_HOSTS=$(cat known)` + "\n" +
			githubStep(t, "apply", "Apply"),
		"gitlab": `export SSH_KEY=key AGE_IDENTITY=identity KNOWN_HOSTS=known` + "\n" + gitlabJob(t, "apply"),
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			backend := &cgi.Handler{
				Path: strings.TrimSpace(u.run("command -v git")), Args: []string{"http-backend"},
				Env: []string{
					"GIT_PROJECT_ROOT=" + u.home, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1", "REMOTE_USER=ci",
				},
			}
			forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, token, _ := r.BasicAuth(); token != "token" {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				backend.ServeHTTP(w, r)
			}))
			defer forge.Close()
			// What answers there is no SSH server.
			u.write(".ssh/config",
				fmt.Sprintf("HostName 127.0.0.1\nPort %d\nUser ops\n", forge.Listener.Addr().(*net.TCPAddr).Port))
			identity, err := age.GenerateX25519Identity()
			expect.OK(t, err)
			u.write("identity", identity.String())
			u.run(`git clone -q --bare infra ops/infra.git; ssh-keygen -q -t ed25519 -N '' -f key; ` +
				`echo "web $(cat key.pub)" > known`)
			u.env = append(u.env, "KEELSON_GIT_TOKEN=token", "KEELSON_ARTIFACTS="+u.home, "RUNNER_TEMP="+t.TempDir(),
				"GITHUB_SERVER_URL="+forge.URL, "GITHUB_REPOSITORY=ops/infra", "CI_PROJECT_URL="+forge.URL+"/ops/infra",
				"CI_DEFAULT_BRANCH=main")
			u.exits(3, script, "Refused (state-missing)")
			u.run("git -C ops/infra.git for-each-ref", "keelson-state")
		})
	}
}
