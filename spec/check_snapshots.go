package spec

import (
	"regexp"
	"slices"
	"strings"
)

var (
	bucketName   = regexp.MustCompile(`^[a-z0-9][-a-z0-9.]{1,61}[a-z0-9]$`)
	regionName   = regexp.MustCompile(`^[A-Za-z0-9][-\w]*$`)
	calendarText = regexp.MustCompile(`^[A-Za-z0-9*][-\w *,./:~+]*$`)
)

func (r *report) checkSnapshots(at keyPath, s Snapshots) {
	if !calendarText.MatchString(s.Schedule) || isCron(s.Schedule) {
		r.add(at.key("schedule"), quote(s.Schedule)+" is not a systemd calendar expression",
			`write one such as daily or "*-*-* 00/6:00:00"; cron lines do not work`)
	}
	if s.Keep < 1 {
		r.add(at.key("keep"), "no snapshot would be kept", "use 1 or more")
	}
	if s.S3 != nil {
		r.checkS3(at.key("s3"), *s.S3)
	}
}

// isCron knows a cron line by its five fields: a calendar expression has four at most.
func isCron(schedule string) bool {
	return len(strings.Fields(strings.ReplaceAll(schedule, ", ", ","))) >= 5
}

func (r *report) checkS3(at keyPath, s S3) {
	switch endpoint, ok := parseURL(s.Endpoint, "http", "https"); {
	case !ok:
		r.add(at.key("endpoint"), "this is not an http or https URL", "write one such as https://s3.example.com")
	case endpoint.User != nil:
		r.add(at.key("endpoint"), "the URL holds credentials", "remove them, and use accessKey and secretKey")
	case strings.Trim(endpoint.Path, "/") != "" || strings.ContainsAny(s.Endpoint, "?#"):
		r.add(at.key("endpoint"), "the URL goes on after the host and port", "move the rest to bucket and prefix")
	}
	if !bucketName.MatchString(s.Bucket) || strings.Contains(s.Bucket, "..") {
		r.add(at.key("bucket"), quote(s.Bucket)+" is not a bucket name",
			"use 3 to 63 lower-case letters, digits, dots and dashes")
	}
	if r.checkLine(at.key("prefix"), s.Prefix) &&
		(strings.HasPrefix(s.Prefix, "/") || slices.Contains(strings.Split(s.Prefix, "/"), "..")) {
		r.add(at.key("prefix"), quote(s.Prefix)+" starts with / or holds ..", "write a prefix such as clusters/prod")
	}
	if s.Region != "" && !regionName.MatchString(s.Region) {
		r.add(at.key("region"), quote(s.Region)+" is not a region", "write one such as eu-west-1")
	}
	r.checkSecretName(at.key("accessKey").key("fromEnv"), s.AccessKey.FromEnv)
	r.checkSecretName(at.key("secretKey").key("fromEnv"), s.SecretKey.FromEnv)
	if r.given(at.key("sessionToken")) {
		r.checkSecretName(at.key("sessionToken").key("fromEnv"), s.SessionToken.FromEnv)
	}
	if fault := AuthorityFault([]byte(s.CABundle)); fault != "" && r.given(at.key("caBundle")) {
		problem, remedy, _ := strings.Cut(fault, "; ")
		r.add(at.key("caBundle"), "the text "+problem, "paste the CA's PEM lines below `caBundle: |`; "+remedy)
	}
}
