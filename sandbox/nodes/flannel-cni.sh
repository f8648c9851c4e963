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
[ "$FLANNEL_IPMASQ" = true ] && masquerade=false || masquerade=true

# flanneld writes the first address of the node's range, and host-local wants the range's own.
eval "$(ipcalc -n -p "$FLANNEL_SUBNET")"
ranges='[{ "subnet": "'$NETWORK/$PREFIX'" }]' routes='{ "dst": "'$FLANNEL_NETWORK'" }'
if [ -n "$FLANNEL_IPV6_SUBNET" ]; then
  ranges=$ranges', [{ "subnet": "'$(echo "$FLANNEL_IPV6_SUBNET" | sed 's,::1/,::/,')'" }]'
  routes=$routes', { "dst": "'$FLANNEL_IPV6_NETWORK'" }'
fi

exec "$CNI_PATH/bridge" <<END
{
  "cniVersion": "$version", "name": "cbr0", "type": "bridge",
  "isDefaultGateway": true, "hairpinMode": true, "ipMasq": $masquerade, "mtu": $FLANNEL_MTU,
  "ipam": { "type": "host-local", "ranges": [$ranges], "routes": [$routes] }
}
END
