package spec

// Etcd selects the etcd release and its scheduled snapshots.
type Etcd struct {
	// From 3.4 to 3.7. Without this key, a running cluster keeps its version.
	// Default: 3.5.36 at creation
	//
	// It stays zero when the file is silent: a new cluster then gets DefaultEtcdVersion.
	Version Version `json:"version,omitzero"`
	// Snapshots of etcd: their schedule, and a bucket for copies.
	//
	// It is never nil after Parse. It is in a spec that was accepted before snapshots were on by default.
	Snapshots *Snapshots `json:"snapshots,omitempty"`
}

// Scheduled reports whether the etcd hosts take snapshots on a timer.
func (e Etcd) Scheduled() bool {
	return e.Snapshots != nil && (e.Snapshots.Enabled == nil || *e.Snapshots.Enabled)
}

// Snapshots schedules snapshots on the etcd hosts.
type Snapshots struct {
	// Set `false` to take no snapshots on a timer. Those before a change and by hand go on, and so do their copies to
	// S3.
	// Default: `true`
	Enabled *bool `json:"enabled,omitempty"`
	// A systemd calendar expression, in quotes if it starts with `*`. Cron lines are refused.
	// Default: `*-*-* 00/6:00:00`
	Schedule string `json:"schedule,omitempty"`
	// How many scheduled snapshots each place holds.
	// Default: `8`
	Keep int `json:"keep,omitempty"`
	// Copies each snapshot to S3, encrypted. It needs an age key.
	S3 *S3 `json:"s3,omitempty"`
}

// S3 is a bucket that gets a copy of every snapshot.
type S3 struct {
	// An http or https URL, with no path or credentials.
	Endpoint string `json:"endpoint"`
	// The bucket that gets a copy of each snapshot.
	Bucket string `json:"bucket"`
	// What the objects' names start with, such as `clusters/prod`.
	Prefix string `json:"prefix,omitempty"`
	// The bucket's region, such as `eu-west-1`.
	Region string `json:"region,omitempty"`
	// The access key's ID.
	AccessKey Secret `json:"accessKey"`
	// The secret access key.
	SecretKey Secret `json:"secretKey"`
	// The session token that goes with temporary keys.
	SessionToken Secret `json:"sessionToken,omitzero"`
	// The certificates of a private CA, as PEM text, to trust beside the system's.
	CABundle string `json:"caBundle,omitempty"`
	// Whether the bucket's name goes in the URL's path, or in its host name.
	// Default: `virtual-host` for the clouds that need it, else `path`
	Addressing Addressing `json:"addressing,omitempty"`
}

// Addressing is how a request names its bucket.
type Addressing string

// The ways of addressing.
const (
	AddressByPath Addressing = "path"
	AddressByHost Addressing = "virtual-host"
)
