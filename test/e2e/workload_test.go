//go:build lab

package e2e

import (
	"fmt"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// web is a Deployment that answers HTTP, with its Service. placement is more of its pods' spec, in flow style.
func web(name string, replicas int, placement string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {terminationGracePeriodSeconds: 1, containers: [{name: web, image: %[3]q,
      command: [sh, -c,
         "mkdir -p /www; echo hello from %[1]s | tee /www/index.html; exec httpd -f -p 8080 -h /www"]}], %[4]s}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{port: 80, targetPort: 8080}]}
`, name, replicas, lab.BusyboxImage, placement)
}

func on(node string) string { return "nodeSelector: {kubernetes.io/hostname: " + node + "}" }

// budget keeps one of an app's pods running.
func budget(app string) string {
	return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s-budget}, spec: "+
		"{minAvailable: 1, selector: {matchLabels: {app: %[1]s}}}}", app)
}

func available(c *drive.Cluster, app string, replicas int) {
	c.Helper()
	c.Shows(fmt.Sprint(replicas), "get", "deployment", app, "-o", "jsonpath={.status.availableReplicas}")
}

// pods changes whenever one of the selected pods is replaced, or has a container restarted.
func pods(c *drive.Cluster, selector string) string {
	c.Helper()
	listed := c.Kubectl("get", "pods", "--all-namespaces", "-l", selector, "-o", `jsonpath={range .items[*]}`+
		`{.metadata.name} {.metadata.uid} {.status.containerStatuses[*]['restartCount','containerID']}{"\n"}{end}`)
	if listed == "" {
		c.Fatalf("no pod has %s", selector)
	}
	return listed
}

// reaches waits until a pod of one Deployment gets an answer from another's Service, by its DNS name.
func reaches(c *drive.Cluster, from, to string) {
	c.Helper()
	c.Shows("hello from "+to, "exec", "deploy/"+from, "--", "timeout", "3", "wget",
		"-q", "-O-", "http://"+to+".default.svc.cluster.local")
}

// createSecret makes the Secret "word", whose key "word" holds "swordfish".
func createSecret(c *drive.Cluster) {
	c.Helper()
	c.Kubectl("create", "secret", "generic", "word", "--from-literal=word=swordfish")
}

// secret reads the key "word" of the Secret "word".
func secret(c *drive.Cluster) string {
	c.Helper()
	return c.Kubectl("get", "secret", "word", "-o", "go-template={{base64decode .data.word}}")
}
