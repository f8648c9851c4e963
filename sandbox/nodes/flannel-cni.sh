#!/bin/busybox sh
# Stands in for flannel's CNI plugin, which no package registry offers. Like it, this hands the pod to the bridge plugin
# with the range and the MTU that flanneld wrote down.
version=$(sed -n 's/.*"cniVersion" *: *"\([^"]*\)".*/\1/p')
if [ ! -f /run/flannel/subnet.env ]; then
  [ "$CNI_COMMAND" = DEL ] && exit 0
  echo '{"code": 11, "msg": "flanneld has not written /run/flannel/subnet.env"}'
  exit 1
fi
. /run/flannel/subnet.env
eval "$(ipcalc -n -p "$FLANNEL_SUBNET")"
[ "$FLANNEL_IPMASQ" = true ] && masquerade=false || masquerade=true

exec "$CNI_PATH/bridge" <<END
{
  "cniVersion": "$version", "name": "cbr0", "type": "bridge",
  "isDefaultGateway": true, "hairpinMode": true, "ipMasq": $masquerade, "mtu": $FLANNEL_MTU,
  "ipam": { "type": "host-local", "subnet": "$NETWORK/$PREFIX", "routes": [{ "dst": "$FLANNEL_NETWORK" }] }
}
END
