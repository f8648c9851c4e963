env:
    - name: CF_DNS_API_TOKEN
      value: ENC[AES256_GCM,data:5mD+yFbogRKToy0Hy7s40gD9lw==,iv:5XMOJYDmmdy5vYEYaKrR3Zz89i168dwwilUjiKKR5PA=,tag:RWBgxRTOZdC3z/e6OQ0Anw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB2S0E1T01kYnNBak9TalRn
            TVhoNThtU1FDS24xWWpLV3dUaUxtYUdzZVVBCmlIei92MkpmcUN4MXQyKzhpdHky
            dCtxd1lqek5oR2x6RVU3MW5HRmJldjQKLS0tIE12VjB3WHpMNzBhbGN4dGNRKzZB
            ZVptdWxoeVovV2pTUXR5bVAvNHNGTDgKIxQLTY2YyOBx2OBS/gxh/iw2vllcY1he
            z+vp5ogALNJZilw0FoJiZvSvyFTsmUkg19CzNWc7lRNTRuiLOsO5SQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1uxx3g57zqgpn7knmmdzfh2ju9fa3ts6zs7m65ny66u2n02a0s5ys69qm38
    encrypted_regex: ^value$
    lastmodified: "2026-12-29T04:33:10Z"
    mac: ENC[AES256_GCM,data:JWU9q3cDT+eVe9jQZd8qUwwRN3p89SYY9nUV0fu+Vb4kDRqyDlAKkXyRHSrx0I3dzR3anEYBU6TWS5G7mvBYWGq6YMBMt5ChDVi3znPJ/oLR2FqN9BqONeomnxA219d8t6Ewbm8s9xkFSlcDifIsJDjV//gTIRRAf0fgyXHHAqg=,iv:ua/YpeyJavgjXxgS7avMTDzyHgPgtX/DFog8urfWoYg=,tag:F49C9YlBNnZVMyD3wluVZw==,type:str]
    version: 3.13.1
