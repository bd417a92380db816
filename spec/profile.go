package spec

import "slices"

// Profile is a set of stricter settings, which lies between Keelson's defaults and the file's components.
type Profile string

// The profiles. An empty one is ProfileNone.
const (
	ProfileNone Profile = "none"
	ProfileCIS  Profile = "cis"
)

func (Profile) choices() []string { return names(ProfileNone, ProfileCIS) }

// AdmissionFile finds the API server's own admission configuration. It reports whether a flag names one; the file is
// zero where that comes from elsewhere than the cluster file.
func (c Component) AdmissionFile() (file File, named bool) {
	values := c.ExtraArgs["admission-control-config-file"]
	if len(values) == 0 {
		return File{}, false
	}
	if i := slices.IndexFunc(c.Files, func(file File) bool { return file.Path == values[len(values)-1] }); i >= 0 {
		file = c.Files[i]
	}
	return file, true
}
