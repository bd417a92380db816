//go:build lab

package shipping

import "testing"

func TestCommitsSignedWithGPG(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// People sign with a primary key or with a subkey.
	u.write("sign.sh", `
key() { gpg --batch --quiet --passphrase '' "$@"; }
sign() { git -C infra commit -q --allow-empty --gpg-sign="$2" -m "Signed"$'\n\n'"with $1, é"; git -C infra tag "$1"; }
key --quick-generate-key ed@example.com ed25519 sign
key --quick-generate-key rsa@example.com rsa2048 sign
key --quick-generate-key sub@example.com ed25519 cert
key --quick-add-key "$(gpg --with-colons -K sub@example.com | awk -F: '$1 == "fpr" {print $10}')" nistp256/ecdsa sign
key --quick-generate-key stranger@example.com ed25519 sign
git -C infra tag unsigned
for name in ed rsa sub stranger; do sign $name $name@example.com; done
gpg --export ed@ rsa@ sub@ > binary
gpg --export --armor ed@ rsa@ sub@ > armoured
sed 's/^:-----/-----/' "$(grep -l ed@example .gnupg/openpgp-revocs.d/*)" | gpg --quiet --import
gpg --export ed@ > revoked
`)
	u.run(`mkdir -m 700 .gnupg; trap 'gpgconf --kill gpg-agent' EXIT; bash -eo pipefail sign.sh`)
	u.run(`cd infra; git tag altered "$(git cat-file commit ed | sed s/^Signed/Forged/ | git hash-object -w -t ` +
		`commit --stdin)"`)

	const plan = "keelson plan --offline --repo infra --gpg-keyring "
	for _, ref := range []string{"ed", "rsa", "sub"} {
		u.run(plan+"binary --ref "+ref, "5 to add")
		u.run(plan+"armoured --base unsigned --ref "+ref, "Nothing to do")
	}
	u.exits(3, plan+"binary --ref unsigned", "Refused (signature)", "has no signature")
	u.exits(3, plan+"binary --ref stranger", "Refused (signature)", "not in --gpg-keyring")
	u.exits(3, plan+"binary --ref altered", "Refused (signature)", "does not hold")
	u.exits(3, plan+"revoked --ref ed", "Refused (signature)", "revoked")
}

func TestCommitsSignedWithSSH(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run(`ssh-keygen -q -t ed25519 -N '' -f key
echo "ops@example.com $(cat key.pub)" | tee signers > infra/signers
git -C infra -c gpg.format=ssh commit -q --allow-empty --gpg-sign="$HOME/key" -m Signed`)
	const plan = "keelson plan --offline --repo infra --allowed-signers "
	u.run(plan+"signers", "5 to add")
	u.exits(3, plan+"signers --ref HEAD~1 -o markdown", "**Refused.**", "signature: ")
	u.exits(2, plan+"infra/signers", "lies in the repository")
}
