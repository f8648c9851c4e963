# The first process of a real node, in BusyBox's shell. It ends, and the node with it, when its standard input closes
# or one of its daemons stops.
set -eu
name=$1 addresses=$2 home=$3 system=$4 kubelet=$5 proxy=$6
box() { "$system/usr/bin/busybox" "$@"; }

# The link is up once a line comes.
read -r _
box hostname "$name"

bind_read_only() {
  box mount -o bind "$1" "$2"
  box mount -o remount,bind,ro,nosuid,nodev "$2"
}

box mount -t tmpfs -o mode=755 node "$home/root"
cd "$home/root"
box mkdir -p usr etc dev/pts dev/shm proc sys run tmp var/lib var/log opt/bin opt/cni/bin node old
for dir in bin sbin lib lib64; do box ln -s usr/$dir $dir; done
box ln -s /run var/run
bind_read_only "$system/usr" usr
box touch opt/bin/kubelet opt/bin/kube-proxy
bind_read_only "$kubelet" opt/bin/kubelet
bind_read_only "$proxy" opt/bin/kube-proxy
box mount -o bind "$home" node

for device in null zero full random urandom tty; do
  box touch dev/$device
  box mount -o bind /dev/$device dev/$device
done
box mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
box ln -s pts/ptmx dev/ptmx
box mount -t proc proc proc
box mount -t sysfs -o ro sysfs sys
# The kubelet must read the machine's cgroups, and nothing here may add to them.
box mount -o rbind /sys/fs/cgroup sys/fs/cgroup
for dir in $(box awk '$2 ~ "^/sys/fs/cgroup" { print substr($2, 2) }' /proc/mounts); do
  box mount -o remount,bind,ro,nosuid,nodev,noexec "$dir"
done

box pivot_root . old
cd /
/bin/busybox --install -s /opt/bin
/bin/busybox umount -l /old
/bin/busybox mount --make-rshared /

ln -s /usr/sbin/xtables-nft-multi /opt/bin/iptables
ln -s /usr/sbin/xtables-nft-multi /opt/bin/ip6tables
ln -s /usr/lib/cni/* /opt/cni/bin
cp -R /node/etc/. /etc

daemon() {
  (
    "$@" >>"/node/$1.log" 2>&1 &
    echo $! >"/run/$1.pid"
    wait $! || true
    echo "$1 ended:"
    tail -n 8 "/node/$1.log"
    kill 1
  ) &
}

trap 'exit 1' TERM
daemon containerd
until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
daemon kubelet --config=/etc/kubelet.json --kubeconfig=/etc/kubeconfig --node-ip="$addresses"
daemon kube-proxy --config=/etc/kube-proxy.json

# While it waits, the shell also reaps the processes that containerd's shims leave to it.
exec 3<&0
cat <&3 &
wait $!
