// Package shipping checks what is handed to users, the Dockerfile, the unit and
// the pipelines, and that Keelson works with the real gpg and OpenSSH. It starts no lab.
package shipping
