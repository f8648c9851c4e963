apiVersion: v1
kind: Secret
metadata:
    name: dns-token
stringData:
    token: ENC[AES256_GCM,data:HNRX+ZpEb8htVM4RNxf0xok=,iv:FrdA8qudO2LCDMJV4vi83oUk/MzBDPwsAOX4GZzuvt0=,tag:OIH1rNtLArb+Z3Z4JFN7Gw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBucDM0d2IvNVNhY2lZMGxv
            cCtNTHRqcHRKNFNGTjgrYTFRNXc1cnBRTUFFCjNKRXBab1QwOFRvRERTT2dESEhE
            Q3ZOZkZySHRJVk5Sem5UYnlHa2VPZGcKLS0tIDRJR2xkdktWLy9xSTIzSFdUbFZY
            TEZpdUpvSzdhc2xXOG5ieHNOWEFsVzAKpcGYgoTvfvoCc/miOMgCvMpWikfeg76x
            kruBApHWGcKQsWR5Hw8P5piIzmxwLZTjtuc35b/G771jTu2Nk/NR1g==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1uxx3g57zqgpn7knmmdzfh2ju9fa3ts6zs7m65ny66u2n02a0s5ys69qm38
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-29T04:33:10Z"
    mac: ENC[AES256_GCM,data:/xLP0WWSg6aFAWJTjZXU9+V6udfTo5vjdFaQzxmV9xlEhsO3hE9KXaa+jIEPg+NIDzIDWnW2HiSs92PKQ/hIUHKZ3RGGhDkxaeC5qc6i/oFic24pkqC0qJphM7p1beKSUqctdYgnUckTIXYJs32ZIu69ZXVsBPdqpFSPYzvYFiA=,iv:tw2tPKqZ/TnIgKT0ozP8PkATs7qXqpUiBwfUd3NOOYI=,tag:RIjksxgJNnUvrKGh5UKDCw==,type:str]
    version: 3.13.1
