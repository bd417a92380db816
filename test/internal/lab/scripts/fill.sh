# Makes every write below $folder fail for want of space. The folder is overlaid
# with a small tmpfs that has no block or inode left, so nothing is lost when that goes.
[ -d "$folder" ] || folder=/opt
disk=/run/lab/full
mkdir -p $disk
mount -t tmpfs -o size=64k,nr_inodes=64 full $disk
mkdir $disk/upper $disk/work $disk/view
mount -t overlay -o "lowerdir=$folder,upperdir=$disk/upper,workdir=$disk/work" full $disk/view
cat /dev/zero >$disk/filler 2>/dev/null || true
n=0
while touch $disk/$n 2>/dev/null; do n=$((n + 1)); done
mount --bind $disk/view "$folder"
echo "$folder"
