package importer

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

func (c *cluster) rkeServices(root *source.Value) {
	services := root.Get("services")
	service := func(key, component string) (*source.Value, *flagSet) {
		section, flags := services.Get(key), c.flagsOf(component)
		flags.read(section.Get("extra_args"))
		// RKE's defaults give way to the flags above, and stand before those below.
		c.rkeDefaults(flags, section)
		flags.read(section.Get("extra_args_array"))
		flags.readEnv(section.Get("extra_env"))
		if binds := section.Get("extra_binds"); !binds.Blank() {
			flags.readBinds(binds)
			binds.Note(NotCarried, "components run on the host, without Docker")
		}
		return section, flags
	}
	etcd, _ := service("etcd", etcdServer)
	api, apiFlags := service("kube-api", apiServer)
	controller, controllerFlags := service("kube-controller", controllerManager)
	service("scheduler", scheduler)
	agent, agentFlags := service("kubelet", kubelet)
	service("kubeproxy", kubeProxy)
	agentFlags.binds["/host/etc"] = "/etc"
	agentFlags.binds["/host/usr"] = "/usr"
	c.dockerDefaults(root)

	pods := controllerFlags.override("cluster-cidr", controller.Get("cluster_cidr"))
	// The API server hands out the addresses, so its range is the one in force.
	inForce := apiFlags.override("service-cluster-ip-range", api.Get("service_cluster_ip_range"))
	serviceRange := c.setRanges(rangesOf(pods, "10.42.0.0/16"), rangesOf(inForce, "10.43.0.0/16"))
	expect(controllerFlags.override("service-cluster-ip-range", controller.Get("service_cluster_ip_range")),
		"it differs from the API server's range, which is carried", inForce.Text(), serviceRange.String())
	c.setDomain(agentFlags.override("cluster-domain", agent.Get("cluster_domain")))
	c.rkeResolver(agent.Get("cluster_dns_server"), root.Get("dns", "nodelocal", "ip_address"), serviceRange)
	images := root.Get("system_images")
	pause := agentFlags.override("pod-infra-container-image", agent.Get("infra_container_image"))
	if pause.Text() == "" {
		pause = images.Get("pod_infra_container")
	}
	c.images.Set("pause", draft.Copy(pause).Optional()).Set("coredns", draft.Copy(images.Get("coredns")).Optional())
	// Keelson turns swap off, issues the kubelets' certificates, and encrypts Secrets.
	agent.Get("fail_swap_on").Take()
	agent.Get("generate_serving_certificate").Take()
	api.Get("secrets_encryption_config", "enabled").Take()

	const nodePorts = "service-node-port-range"
	ports := apiFlags.override(nodePorts, api.Get("service_node_port_range"))
	if ports.Text() != "" && ports.Text() != "30000-32767" {
		apiFlags.imply(nodePorts, ports.Text(), ports)
	}
	prefix := root.Get("prefix_path")
	c.rkeDataDirs(prefix)
	c.rkeAuditLog(api.Get("audit_log"), apiFlags, freeText(prefix))
	c.rkeAdmission(api, apiFlags)
	rkeWebhook(root.Get("authentication"), apiFlags)
	if external := etcd.Get("external_urls"); !external.Blank() {
		external.Refuse("Keelson cannot use an etcd that it does not run",
			"delete this key, and give one or three nodes the etcd role")
	}
	c.rkeSnapshots(etcd)
}

// dockerDefaults lets any user in a pod listen on a low port and ping, as containerd does by itself only from 2.0.
func (c *cluster) dockerDefaults(origin *source.Value) {
	c.flagsOf("containerd").config.Section("plugins").Section("io.containerd.grpc.v1.cri").
		Set("enable_unprivileged_ports", draft.Bool(true, origin).Comment("as under Docker")).
		Set("enable_unprivileged_icmp", draft.Bool(true, origin))
}

// rkeDataDirs finds on the host the directories that the containers use.
func (c *cluster) rkeDataDirs(prefix *source.Value) {
	for _, data := range []struct{ component, flag, inContainer string }{
		{etcdServer, "data-dir", "/var/lib/rancher/etcd"},
		{kubelet, "root-dir", path.Join("/", freeText(prefix), "var/lib/kubelet")},
	} {
		flags, origin, directory := c.flagsOf(data.component), prefix, data.inContainer
		if _, bound := flags.binds[directory]; !bound {
			flags.binds[directory] = path.Join("/", freeText(prefix), "var/lib", data.component)
		}
		if given := flags.flags[data.flag]; isPath(given.last()) {
			delete(flags.flags, data.flag)
			origin, directory = given.origin, given.last()
		}
		directory = flags.onHost(directory)
		c.setDataDir(data.component, directory, origin)
	}
}

// rkeDefaults carries what RKE sets where its file is silent, and Keelson would set otherwise.
func (c *cluster) rkeDefaults(flags *flagSet, section *source.Value) {
	switch flags.component {
	case etcdServer:
		// A member with shorter timeouts than its peers would keep calling elections.
		flags.imply("election-timeout", "5000", section)
		flags.imply("heartbeat-interval", "500", section)
	case controllerManager:
		flags.imply("terminated-pod-gc-threshold", "1000", section)
	case kubeProxy:
		flags.imply("healthz-bind-address", "127.0.0.1", section)
	case apiServer:
		flags.imply("anonymous-auth", "false", section)
		if !c.NewCluster {
			// Pods' tokens carry these, and aggregated APIs know the API server by this name.
			flags.imply("service-account-issuer", "rke", section)
			flags.imply("api-audiences", "unknown", section)
			flags.imply("requestheader-allowed-names", "kube-apiserver-proxy-client", section)
		}
	}
}

// rkeSnapshots carries the schedule that RKE keeps unless it is turned off: every 12 hours, for 3 days.
func (c *cluster) rkeSnapshots(etcd *source.Value) {
	const hoursByDefault, keptByDefault = 12, 6
	backup := etcd.Get("backup_config")
	creation := etcd.Get("creation")
	retention := etcd.Get("retention")
	creation.Take()
	retention.Take()
	if on, enabled := etcd.Get("snapshot").Bool(true), backup.Get("enabled").Bool(true); !on || !enabled {
		backup.Take()
		c.etcd.Set("snapshots", draft.Map(etcd).Set("enabled", draft.Bool(false, etcd)))
		return
	}
	var every time.Duration
	var keep int
	if len(backup.Fields()) > 0 {
		creation, retention = backup.Get("interval_hours"), backup.Get("retention")
		every = time.Duration(min(cmp.Or(creation.Int(), hoursByDefault), 1000)) * time.Hour
		keep = cmp.Or(retention.Int(), keptByDefault)
	} else {
		every = durationOf(creation, hoursByDefault*time.Hour)
		keep = int(max(1, durationOf(retention, keptByDefault*hoursByDefault*time.Hour)/every))
	}
	snapshots := draft.Map(etcd).Set("schedule", draft.Text(calendar(every, creation), creation)).
		Set("keep", draft.Number(keep, retention).Optional())
	if s3 := backup.Get("s3backupconfig"); !s3.Blank() {
		rkeBucket(snapshots, s3)
	}
	c.etcd.Set("snapshots", snapshots)
}

func durationOf(given *source.Value, otherwise time.Duration) time.Duration {
	length, err := time.ParseDuration(given.Text())
	if err == nil && length > 0 {
		return length
	}
	if !given.Blank() {
		given.Note(NotCarried+", since it is not a length of time such as 12h",
			"check etcd.snapshots, which has RKE's default")
	}
	return otherwise
}

// calendar is the longest step that divides a day, and is no longer than the one given.
func calendar(every time.Duration, origin *source.Value) string {
	hours := int(min(24, max(1, every/time.Hour)))
	for 24%hours != 0 {
		hours--
	}
	if time.Duration(hours)*time.Hour != every {
		origin.Note("rounded to hours that divide a day", "check etcd.snapshots.schedule and keep")
	}
	if hours == 24 {
		return "daily"
	}
	return fmt.Sprintf("*-*-* 00/%d:00:00", hours)
}

func rkeBucket(snapshots *draft.Node, s3 *source.Value) {
	endpoint, directory := s3.Get("endpoint"), s3.Get("folder")
	address := cmp.Or(endpoint.Text(), "s3.amazonaws.com")
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	snapshots.Set("s3", draft.Map(s3).Optional().
		Set("endpoint", draft.Text(address, endpoint)).Set("bucket", draft.Copy(s3.Get("bucket_name"))).
		Set("prefix", draft.Text(strings.Trim(freeText(directory), "/"), directory)).
		Set("region", draft.Copy(s3.Get("region"))).
		Set("caBundle", draft.Copy(s3.Get("custom_ca"))).
		Set("accessKey", fromEnv(s3.Get("access_key"), "S3_ACCESS_KEY")).
		Set("secretKey", fromEnv(s3.Get("secret_key"), "S3_SECRET_KEY")))
}
